description: Paddle 2.6.2 on CUDA 11.8
platforms: [linux/amd64]
security_updates: false  # use only Debian's frozen release suite, so the lock stays valid
python: "3.11"
framework: {name: paddle, version: 2.6.2}
cuda: {version: "11.8", gpus: [V100, A100]}
