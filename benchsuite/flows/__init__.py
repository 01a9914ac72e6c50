"""The flows that join the runner and the registry."""
