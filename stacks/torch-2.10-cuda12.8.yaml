description: PyTorch 2.10.0 with torchvision on CUDA 12.8, for Blackwell GPUs on driver 570
platforms: [linux/amd64]
security_updates: false  # use only Debian's frozen release suite, so the lock stays valid
python: "3.11"
framework: {name: torch, version: 2.10.0}
cuda: {version: "12.8", gpus: [A100, H100, B200, RTX 5090]}
packages:
  pip: [torchvision]
