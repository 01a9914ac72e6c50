"""The rules, remedies and verdict of `explain`."""
