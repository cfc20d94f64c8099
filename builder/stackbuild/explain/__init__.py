"""Finds the cause of a failed job in its logs, for the `explain` command."""
