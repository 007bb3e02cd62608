#include <cuda_runtime.h>

#include "backends/cuda/device/checked.h"
#include "backends/cuda/device/device.h"
#include "backends/cuda/kernels/primitives.cuh"
// The kernels come after the primitives.
#include "backends/cuda/kernels/all.cuh"

namespace ballast::cuda {
namespace {

// Left to itself (0), ptxas spills in the large blocks so that more of them fit on a multiprocessor.
template <class Kernel>
__global__ void __launch_bounds__(Kernel::kThreads, Kernel::kThreads >= 256 ? 1 : 0)
    entry(const __grid_constant__ Kernel kernel) {
  run(kernel);
}

cudaStream_t native(const Stream& stream) {
  BALLAST_CUDA(cudaSetDevice(stream.gpu()));
  return static_cast<cudaStream_t>(stream.handle());
}

}  // namespace

Stream::Stream(int gpu) : gpu_(gpu) {
  BALLAST_CUDA(cudaSetDevice(gpu));
#define BALLAST_ALLOW(Kernel) \
  BALLAST_CUDA(               \
      cudaFuncSetAttribute(entry<Kernel>, cudaFuncAttributeMaxDynamicSharedMemorySize, kMostSharedBytes));
  BALLAST_FOR_EACH_KERNEL(BALLAST_ALLOW)
  cudaStream_t stream = nullptr;
  BALLAST_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  handle_.reset(stream, cudaStreamDestroy);
}

template <class Kernel>
void Stream::launch(const Kernel& kernel, Grid grid, size_t shared_bytes) const {
  if (grid.x == 0 || grid.y == 0) return;
  entry<<<dim3(grid.x, grid.y, grid.z), Kernel::kThreads, shared_bytes, native(*this)>>>(kernel);
  BALLAST_CUDA(cudaGetLastError());
}
#define BALLAST_INSTANTIATE(Kernel) template void Stream::launch(const Kernel&, Grid, size_t) const;
BALLAST_FOR_EACH_KERNEL(BALLAST_INSTANTIATE)

void Stream::copy(void* to, const void* from, size_t bytes) const {
  if (bytes != 0) BALLAST_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, native(*this)));
}

void Stream::scatter(void* to, size_t stride, const void* from, size_t bytes, size_t lines) const {
  BALLAST_CUDA(cudaMemcpy2DAsync(to, stride, from, bytes, bytes, lines, cudaMemcpyDefault, native(*this)));
}

void Stream::zero(void* place, size_t bytes) const {
  BALLAST_CUDA(cudaMemsetAsync(place, 0, bytes, native(*this)));
}

void Stream::synchronize() const { BALLAST_CUDA(cudaStreamSynchronize(native(*this))); }

Stream::Mark Stream::mark() const {
  const cudaStream_t stream = native(*this);
  cudaEvent_t event = nullptr;
  BALLAST_CUDA(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  Mark mark(event, cudaEventDestroy);
  BALLAST_CUDA(cudaEventRecord(event, stream));
  return mark;
}

void Stream::wait_for(const Mark& mark) const {
  BALLAST_CUDA(cudaEventSynchronize(static_cast<cudaEvent_t>(mark.get())));
}

Stream::Graph Stream::capture(const std::function<void()>& enqueue) const {
  // Other threads, which may be other ranks, go on using the runtime meanwhile.
  BALLAST_CUDA(cudaStreamBeginCapture(native(*this), cudaStreamCaptureModeThreadLocal));
  enqueue();
  cudaGraph_t graph = nullptr;
  BALLAST_CUDA(cudaStreamEndCapture(native(*this), &graph));
  const std::shared_ptr<void> owner(graph, cudaGraphDestroy);
  cudaGraphExec_t runnable = nullptr;
  BALLAST_CUDA(cudaGraphInstantiate(&runnable, graph, 0));
  return {runnable, cudaGraphExecDestroy};
}

void Stream::replay(const Graph& graph) const {
  BALLAST_CUDA(cudaGraphLaunch(static_cast<cudaGraphExec_t>(graph.get()), native(*this)));
}

}  // namespace ballast::cuda
