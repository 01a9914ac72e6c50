"""Comparisons and rankings of machines."""
