"""Layers and images in the cache, and the metadata that stackbuild puts into an image."""
