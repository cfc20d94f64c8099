extends: mindspore-2.9-ascend
description: MindSpore 2.9.0 with CANN 9.0.0, for the Atlas A3 and ModelArts
platforms: [linux/arm64]
security_updates: false
ascend: {chip: A3}
