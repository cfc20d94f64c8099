"""Checks a stack against the compatibility data, without using the network."""
