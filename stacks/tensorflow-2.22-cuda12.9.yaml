description: TensorFlow 2.22.1 with Keras on CUDA 12.9, with cuDNN 9.10.2 and NCCL 2.30.7
platforms: [linux/amd64]
base: debian:12
security_updates: false  # use only Debian's frozen release suite, so the lock stays valid
python: "3.11"
framework: {name: tensorflow, version: 2.22.1}
cuda:
  version: "12.9"
  cudnn: 9.10.2  # later versions do not support the V100
  nccl: 2.30.7
  gpus: [A100, H100]
