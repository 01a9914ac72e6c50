"""GPUs' specifications, and the names that people and drivers give them."""
