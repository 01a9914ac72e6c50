"""Chooses and installs the frameworks' builds. It needs only the standard library."""
