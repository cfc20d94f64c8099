"""The parts of scripts/derive-tables.py."""
