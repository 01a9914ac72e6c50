"""Stores, imports, analyses and serves results."""
