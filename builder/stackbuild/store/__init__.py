"""Downloads and layers, kept by content hash."""
