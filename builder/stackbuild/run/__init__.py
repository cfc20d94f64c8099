"""Running commands in a root file system: the sandbox, Docker and Podman."""
