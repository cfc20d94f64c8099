"""The lock file, and the resolvers that fill it."""
