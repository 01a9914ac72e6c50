"""The registry on disk: bundles are the truth, and DuckDB is their index."""
