"""The registry on disk: bundle files, and a DuckDB index that is derived from them."""
