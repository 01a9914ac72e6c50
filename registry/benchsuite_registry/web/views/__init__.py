"""One module for each page. They hold no SQL and no statistics."""
