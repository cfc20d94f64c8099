"""Bundles: a stack, its lock and all their inputs in one file."""
