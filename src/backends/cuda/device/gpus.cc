#include "backends/cuda/cuda_backend.h"
#include "backends/cuda/device/checked.h"
#include "backends/cuda/device/device.h"
#include "base/error.h"
#include "base/host.h"

namespace ballast::cuda {

void check(cudaError_t result, const char* call) {
  const std::string_view text = call;
  if (result != cudaSuccess)
    fail("{} failed: {}", text.substr(0, text.find('(')), cudaGetErrorString(result));
}

std::vector<Gpu> list_gpus() {
  int driver = 0;
  BALLAST_CUDA(cudaDriverGetVersion(&driver));
  if (driver == 0) fail("no NVIDIA driver is installed");
  if (driver / 1000 < CUDART_VERSION / 1000)
    fail("the NVIDIA driver is for CUDA {}, and this build needs {}", driver / 1000, CUDART_VERSION / 1000);
  int count = 0;
  const cudaError_t result = cudaGetDeviceCount(&count);
  if (result == cudaErrorNoDevice) fail("no GPU is visible; see CUDA_VISIBLE_DEVICES");
  check(result, "cudaGetDeviceCount");

  std::vector<Gpu> gpus;
  for (int gpu = 0; gpu < count; ++gpu) {
    cudaDeviceProp properties{};
    BALLAST_CUDA(cudaGetDeviceProperties(&properties, gpu));
    if (properties.major < 8) {
      fail(
          "GPU {} ({}) has compute capability {}.{}, and bfloat16 needs 8.0; CUDA_VISIBLE_DEVICES can leave "
          "it out",
          gpu, properties.name, properties.major, properties.minor);
    }
    gpus.push_back({properties.name, properties.totalGlobalMem});
  }
  return gpus;
}

Memory allocate(int gpu, size_t bytes) {
  BALLAST_CUDA(cudaSetDevice(gpu));
  void* memory = nullptr;
  const cudaError_t result = cudaMalloc(&memory, bytes);
  if (result == cudaErrorMemoryAllocation) {
    size_t free = 0;
    size_t total = 0;
    BALLAST_CUDA(cudaMemGetInfo(&free, &total));
    fail(
        "GPU {} has {} free, and this rank needs {}: stop its other users, or lower --gpu-memory-utilization",
        gpu, format_bytes(free), format_bytes(bytes));
  }
  check(result, "cudaMalloc");
  return {static_cast<std::byte*>(memory), cudaFree};
}

Memory allocate_pinned(int gpu, size_t bytes) {
  BALLAST_CUDA(cudaSetDevice(gpu));
  void* memory = nullptr;
  BALLAST_CUDA(cudaMallocHost(&memory, bytes));
  return {static_cast<std::byte*>(memory), cudaFreeHost};
}

}  // namespace ballast::cuda
