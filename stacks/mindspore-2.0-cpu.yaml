description: MindSpore 2.0.0 on the CPU
platforms: [linux/amd64, linux/arm64]
base: debian:12
security_updates: false  # use only Debian's frozen release suite, so the lock stays valid
python: "3.9"
framework: {name: mindspore, version: 2.0.0}
