"""Derives rows of the compatibility data from the published wheels. See docs/tables.md."""

from derive_tables.cli import main

main()
