format: 1
name: torch-2.7-ascend
description: PyTorch 2.7.1 with torch_npu and CANN 8.3.RC1, for the Ascend 910B and
  ModelArts
platforms:
- linux/arm64
base: debian:11
security_updates: false
python: '3.11'
framework:
  name: torch
  version: 2.7.1
ascend:
  cann: 8.3.RC1
  chip: 910B1
profile: modelarts
env:
  A: b
run:
- 'true'
command:
- python
waive:
  cann-unverified: a reason
