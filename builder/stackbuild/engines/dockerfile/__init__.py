"""Renders a plan as a Dockerfile, and builds it with Docker, Podman or Buildah."""
