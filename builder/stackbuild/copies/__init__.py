"""The files and models that a stack copies into its image."""
