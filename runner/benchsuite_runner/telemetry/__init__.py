"""Watches the machine from outside the timed process."""
