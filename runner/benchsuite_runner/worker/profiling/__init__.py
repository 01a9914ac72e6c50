"""Profiles a model or a script for `explain` and `predict`."""
