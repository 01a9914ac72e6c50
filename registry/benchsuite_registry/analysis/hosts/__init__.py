"""One computer over time, and beside identical ones."""
