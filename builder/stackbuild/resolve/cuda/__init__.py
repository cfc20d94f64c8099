"""Resolves the framework's CUDA build, cuDNN and NCCL."""
