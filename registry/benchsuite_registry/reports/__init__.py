"""A comparison as a document to share."""
