"""Runs commands in an image's file system: in the sandbox, Docker or Podman."""
