"""Helps a CI system decide which images to build on which runners, and which locks to update."""
