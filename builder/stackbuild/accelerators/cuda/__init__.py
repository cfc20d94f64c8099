"""NVIDIA CUDA: compatibility rules, CUDA in an image, and GPUs on a host."""
