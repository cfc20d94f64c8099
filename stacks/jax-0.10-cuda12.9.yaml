description: JAX 0.10.2 on CUDA 12.9, with cuDNN 9.10.2 and NCCL 2.29.3
platforms: [linux/amd64]
security_updates: false  # use only Debian's frozen release suite, so the lock stays valid
python: "3.11"
framework: {name: jax, version: 0.10.2}
cuda:
  version: "12.9"
  cudnn: 9.10.2  # later versions do not support the V100
  nccl: 2.29.3
  gpus: [A100, H100]
