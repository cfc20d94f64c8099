extends: mindspore-2.7-ascend
description: PyTorch 2.7.1 with torch_npu and CANN 8.3.RC1, for the Ascend 910B and ModelArts
platforms: [linux/arm64]
security_updates: false
framework: {name: torch, version: 2.7.1}
