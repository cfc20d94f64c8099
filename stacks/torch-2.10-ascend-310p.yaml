extends: torch-2.10-ascend
description: PyTorch 2.10.0 with torch_npu and CANN 9.0.0, for inference on the Ascend 310P
security_updates: false
ascend: {chip: 310P3}
