"""The two ways to build a plan: the native engine, and a Dockerfile."""
