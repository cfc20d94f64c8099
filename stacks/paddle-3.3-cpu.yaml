description: Paddle 3.3.1 on the CPU
platforms: [linux/amd64]
base: debian:12
security_updates: false  # use only Debian's frozen release suite, so the lock stays valid
python: "3.11"
framework: {name: paddle, version: 3.3.1}
