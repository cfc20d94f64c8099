"""The cache directory: blobs by content hash, records by key, and pruning."""
