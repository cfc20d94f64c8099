description: PyTorch 2.16.0 with torchvision on CUDA 13.2
platforms: [linux/amd64]
security_updates: false  # use only Debian's frozen release suite, so the lock stays valid
python: "3.11"
framework: {name: torch, version: 2.16.0}
cuda: {version: "13.2", gpus: [A100, H100, B200]}
packages:
  pip: [torchvision]
