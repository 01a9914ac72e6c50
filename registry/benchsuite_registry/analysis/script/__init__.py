"""Explains a watched script: first a budget of all its time, then findings for the large parts."""
