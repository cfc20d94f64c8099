"""Finds the plans and images that a command's STACK or IMAGE argument names."""
