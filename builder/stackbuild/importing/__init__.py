"""Turns an existing environment into a stack file, for the `import` command."""
