"""Statistics derived from bundles, and their pooling."""
