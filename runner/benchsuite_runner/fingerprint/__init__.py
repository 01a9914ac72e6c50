"""Reads what a machine is: one reader a platform, and one gateway to NVML."""
