"""Facts about what fits together, and the rules over them."""
