"""Turns pasted tool output into reported results."""
