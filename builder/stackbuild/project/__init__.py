"""Reads the files in which a project declares its dependencies. None of its code is run."""
