description: vLLM 0.36.0 on PyTorch 2.14.0 and CUDA 13.0
platforms: [linux/amd64]
security_updates: false  # use only Debian's frozen release suite, so the lock stays valid
python: "3.11"
framework: {name: torch, version: 2.14.0}  # vLLM requires exactly this version
cuda: {version: "13.0", gpus: [A100, H100, B200]}
compile: true  # vLLM runs torch.compile and Triton by default
packages:
  pip: [vllm==0.36.0]
