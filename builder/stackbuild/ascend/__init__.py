"""All that is special to Huawei Ascend: its facts, rules, installers and image."""
