#include <ATen/cuda/CUDAContext.h>
#include <torch/extension.h>

void twice_on_gpu(float* values, long count);
int runtime_version();

torch::Tensor twice(torch::Tensor values) {
  if (!values.is_cuda()) return values * 2;
  auto result = values.clone();
  twice_on_gpu(result.data_ptr<float>(), result.numel());
  return result;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("twice", &twice);
  module.def("runtime_version", &runtime_version);
}
