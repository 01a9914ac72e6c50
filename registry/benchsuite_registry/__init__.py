"""Everything that happens to results."""
