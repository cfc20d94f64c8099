"""Contains one module for each framework, named as in stack files.

All arrays are passed and returned as numpy arrays. Each module has:
- `select(device)`, which is called first, and `vendor_check(device)`;
- `load_libraries(device)`, which loads the CUDA or CANN libraries as training would;
- `multiply(left, right)`, `multiply_batches(left, right)` and `convolve(images, kernel)`, which
  return a `Placed`;
- `attend(query, key, value)`, which is attention from basic operators on arrays of shape (batch,
  heads, tokens, features), and `attend_fused`, which uses the fused kernel or raises `NoKernel`;
- `run_compiled(left, right)`, which compiles and runs `tanh(left * right + left).sum(1)`, and
  `COMPILER`, the name of what compiles it;
- `Trainer(task, is_parallel)`, with `step`, `evaluate`, `weights`, `device`, `save` and `load`;
- `batches(samples, size, workers)`, and `device_bytes()`, the device's memory in use;
- `launch(device, count, command, port)`: each process's command and extra environment variables;
- for a rank: `join(device)`, which returns its rank and the job size, `all_reduce` and `leave`.

It may have `TRAITS`, a literal dict with fields of `smoke_tests.traits.Traits`.
"""
