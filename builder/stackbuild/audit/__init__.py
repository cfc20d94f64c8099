"""Checks that an image's libraries link, by reading them. It never runs any of them."""
