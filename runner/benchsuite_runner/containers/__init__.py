"""Builds and runs the images, through the Docker SDK."""
