"""Runs inside images: Python 3.7 or later, and nothing of the builder."""
