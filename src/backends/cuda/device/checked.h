#pragma once

#include <cuda_runtime_api.h>

namespace ballast::cuda {

// Throws Error, with the call and the reason, unless it succeeded.
void check(cudaError_t result, const char* call);

}  // namespace ballast::cuda

#define BALLAST_CUDA(call) ::ballast::cuda::check(call, #call)
