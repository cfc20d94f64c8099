"""Defines the exception that fails a check."""


class Failed(Exception):
    """A check found a problem, which the exception's message describes."""
