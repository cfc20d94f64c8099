"""Reproducible, tested container images for deep-learning stacks. See `stackbuild.api`."""

__version__ = "0.4.0"
