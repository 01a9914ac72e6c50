"""One computer over time, and compared with identical ones."""
