"""Turns a stack and its lock into build steps. It uses no network and no cache."""
