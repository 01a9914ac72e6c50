"""The workloads, variants and profiles, as data."""

SUITE_VERSION = 1
