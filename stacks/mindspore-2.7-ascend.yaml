extends: mindspore-2.0-ascend
description: MindSpore 2.7.1 with CANN 8.3.RC1, for the Ascend 910B and ModelArts
security_updates: false
python: "3.11"
framework: {version: 2.7.1}
ascend: {cann: 8.3.RC1, chip: 910B1}  # 910B1 to 910B4 use the same kernels package
