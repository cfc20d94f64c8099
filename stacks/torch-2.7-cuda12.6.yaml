description: PyTorch 2.7.1 on CUDA 12.6, with cuDNN 9.5.1 and NCCL 2.26.5
platforms: [linux/amd64]
security_updates: false  # the release suite no longer changes, so the lock keeps working
python: "3.11"
framework: {name: torch, version: 2.7.1}
cuda:
  version: "12.6"
  cudnn: 9.5.1
  nccl: 2.26.5  # torch's own, 2.26.2, crashes
  gpus: [A100, H100]
