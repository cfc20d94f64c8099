"""Parses arguments and prints results. Each command has a module with the same name.

A command imports its implementation inside its function, to keep start-up quick.
"""
