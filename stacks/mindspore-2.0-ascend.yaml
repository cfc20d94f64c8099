description: MindSpore 2.0.0 with CANN 6.3.RC1, for the Ascend 910 and ModelArts
platforms: [linux/arm64, linux/amd64]
base: debian:11  # its glibc works under Docker 18.09, which many Ascend servers run
security_updates: false
python: "3.9"
framework: {name: mindspore, version: 2.0.0}
ascend: {cann: 6.3.RC1, chip: "910"}
profile: modelarts
