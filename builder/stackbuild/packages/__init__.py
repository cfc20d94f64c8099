"""Readers that turn wheels, conda packages and .deb files into layer entries."""
