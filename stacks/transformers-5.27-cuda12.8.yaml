extends: torch-2.10-cuda12.8
description: LLM fine-tuning with transformers 5.27.1, peft and trl, on PyTorch 2.10.0 and CUDA 12.8
security_updates: false
compile: true
packages:
  pip: [transformers==5.27.1, peft, trl, datasets, accelerate]
