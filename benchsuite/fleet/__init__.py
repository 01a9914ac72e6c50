"""Runs the suite on every node of a Ray cluster."""
