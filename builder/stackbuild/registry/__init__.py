"""Implements an image registry client. It needs no daemon, and is not tied to deep learning."""
