"""One module for each command. Each turns options into a typed result, and prints nothing."""
