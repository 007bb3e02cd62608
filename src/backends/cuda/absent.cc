#include "backends/cuda/cuda_backend.h"
#include "base/error.h"

namespace ballast::cuda {
namespace {

[[noreturn]] void refuse() { fail("this build has no CUDA back end, which needs CUDA 13's nvcc and nccl.h"); }

}  // namespace

std::vector<Gpu> list_gpus() { refuse(); }
std::unique_ptr<Backend> make_backend(const BackendSetup& /*setup*/) { refuse(); }
Footprint footprint(const Program& /*program*/, const WeightSource& /*weights*/,
                    const Capacity& /*capacity*/) {
  refuse();
}

}  // namespace ballast::cuda
