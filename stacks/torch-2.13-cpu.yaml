description: PyTorch 2.13.0 on the CPU
platforms: [linux/amd64]
base: debian:12
security_updates: false  # use only Debian's frozen release suite, so the lock stays valid
python: "3.11"
framework: {name: torch, version: 2.13.0+cpu}
