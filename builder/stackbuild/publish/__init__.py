"""Decides whether an image may be published, and publishes its records and signature."""
