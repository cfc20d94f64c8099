"""Proves that an image's libraries link, by reading them. Nothing that it reads is ever run."""
