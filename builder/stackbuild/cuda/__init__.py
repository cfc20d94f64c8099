"""All that is special to NVIDIA: builds, cards, rules, providers, and CUDA's place in an image."""
