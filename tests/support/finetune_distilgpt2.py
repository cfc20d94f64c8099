"""Fine-tunes distilgpt2 with LoRA for a few steps, and fails unless the loss falls.

It runs inside an image.
"""

import tempfile

from datasets import Dataset
from peft import LoraConfig
from trl import SFTConfig, SFTTrainer

texts = Dataset.from_dict(
    {"text": [f"Stack {number} is locked, built, audited and tested." for number in range(4)]}
)
trainer = SFTTrainer(
    model="distilbert/distilgpt2",
    train_dataset=texts,
    eval_dataset=texts,
    peft_config=LoraConfig(task_type="CAUSAL_LM", target_modules=["c_attn"], fan_in_fan_out=True),
    args=SFTConfig(
        output_dir=tempfile.mkdtemp(),
        max_steps=10,
        learning_rate=5e-3,
        per_device_train_batch_size=4,
        use_cpu=True,
        bf16=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    ),
)
before = trainer.evaluate()["eval_loss"]
trainer.train()
after = trainer.evaluate()["eval_loss"]
print(f"the loss went from {before:.2f} to {after:.2f}")
assert after < 0.9 * before
