extends: mindspore-2.9-ascend
description: PyTorch 2.10.0 with torch_npu and CANN 9.0.0, for the Ascend 910B and ModelArts
platforms: [linux/arm64]
security_updates: false
framework: {name: torch, version: 2.10.0}
