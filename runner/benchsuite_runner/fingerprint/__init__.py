"""Reads a machine's hardware, with one reader for each platform and one for NVML."""
