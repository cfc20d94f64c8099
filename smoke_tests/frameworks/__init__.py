"""Contains one module for each framework, named as in stack files.

All arrays are passed and returned as numpy arrays. Each module has:
- `select(device)`, which is called first, and `vendor_check(device)`;
- `load_libraries(device)`, which loads the CUDA or CANN libraries as training would;
- `multiply(left, right)` and `convolve(images, kernel)`, which return a `Placed`;
- `Trainer(task, is_parallel)`, with `step`, `evaluate`, `weights`, `device`, `save` and `load`;
- `batches(samples, size, workers)`, and `device_bytes()`, the device's memory in use;
- `launch(device, count, command, port)`: each process's command and extra environment variables;
- for a rank: `join(device)`, which returns its rank and the job size, `all_reduce` and `leave`.

It may have `TRAITS`, a literal dict with fields of `smoke_tests.traits.Traits`.
"""
