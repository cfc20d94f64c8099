extends: torch-2.10-ascend
description: PyTorch 2.10.0 with torch_npu and CANN 9.0.0, for the Atlas A3 and ModelArts
security_updates: false
ascend: {chip: A3}
