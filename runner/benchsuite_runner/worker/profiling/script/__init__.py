"""Watches a script of the user's from inside its own process, and changes nothing in it."""
