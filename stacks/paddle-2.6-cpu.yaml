description: Paddle 2.6.2 on the CPU
platforms: [linux/amd64, linux/arm64]
base: debian:12
security_updates: false  # use only Debian's frozen release suite, so the lock stays valid
python: "3.11"
framework: {name: paddle, version: 2.6.2}
