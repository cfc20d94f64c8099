"""Reads and writes layers, manifests and archives. Nothing here is specific to deep learning."""
