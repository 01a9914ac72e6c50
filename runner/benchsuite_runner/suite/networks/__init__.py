"""The networks of the suite."""
