#include <cuda_runtime.h>

namespace {
__global__ void twice(float* values, long count) {
  long index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) values[index] *= 2;
}
}  // namespace

void twice_on_gpu(float* values, long count) { twice<<<count / 256 + 1, 256>>>(values, count); }

int runtime_version() { return CUDART_VERSION; }
