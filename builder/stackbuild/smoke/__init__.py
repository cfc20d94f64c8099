"""Runs the smoke tests, reads their reports, and keeps them as evidence."""
