"""The rules and the verdict of `doctor`."""
