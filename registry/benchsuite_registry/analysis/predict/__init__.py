"""The estimates of `predict`."""
