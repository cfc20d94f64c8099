extends: mindspore-2.7-ascend
description: MindSpore 2.9.0 with CANN 9.0.0, for the Ascend 910B and ModelArts
security_updates: false
framework: {version: 2.9.0}
ascend: {cann: 9.0.0}  # the newest CANN for which Huawei publishes hashes
