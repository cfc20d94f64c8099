"""The format of the lock file."""
