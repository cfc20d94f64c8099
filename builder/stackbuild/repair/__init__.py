"""Searches for the nearest lock whose imports and tests pass."""
