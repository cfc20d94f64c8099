# This stack has no lock. Downloading this CANN needs a Huawei account, so you supply the installer.
extends: mindspore-2.0-ascend
description: MindSpore 1.8.1 with your copy of CANN 5.1.RC2, for the Ascend 910 and ModelArts
platforms: [linux/arm64]
security_updates: false
framework: {version: 1.8.1}
ascend: {cann: 5.1.RC2, kernels: false}
