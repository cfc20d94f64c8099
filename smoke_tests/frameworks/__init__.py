"""One module for each framework, named as in stack files.

Each has `select(device)`, `vendor_check(device)` and `train(task, device)`.
"""
