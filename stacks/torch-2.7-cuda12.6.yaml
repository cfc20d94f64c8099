description: PyTorch 2.7.1 on CUDA 12.6, with cuDNN 9.5.1 and NCCL 2.26.5
platforms: [linux/amd64]
security_updates: false  # use only Debian's frozen release suite, so the lock stays valid
python: "3.11"
framework: {name: torch, version: 2.7.1}
cuda:
  version: "12.6"
  cudnn: 9.5.1
  nccl: 2.26.5  # torch requires 2.26.2, which crashes
  gpus: [A100, H100]
