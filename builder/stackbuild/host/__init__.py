"""Gathers facts about this host: its cards and its container engines. It judges nothing."""
