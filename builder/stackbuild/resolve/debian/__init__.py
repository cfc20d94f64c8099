"""Locks .deb files: signed indexes, version order, and dependencies."""
