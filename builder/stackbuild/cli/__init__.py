"""Parses arguments and prints results. Each command has a module of its name.

A command imports its implementation inside its function, to keep start-up quick.
"""
