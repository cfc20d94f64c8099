"""The work behind `recommend`: which stacks fit a machine."""
