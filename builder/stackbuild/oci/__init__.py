"""Layers, manifests and archives. Knows nothing of deep learning."""
