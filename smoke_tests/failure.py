class Failed(Exception):
    """A check found a fault. Its text says which."""
