#pragma once

#include <memory>
#include <vector>

#include "base/host.h"
#include "program/backend.h"

// In a build without CUDA, each of these throws.
namespace ballast::cuda {

// Those of CUDA_VISIBLE_DEVICES. Throws Error if there are none, or one is too old.
std::vector<Gpu> list_gpus();

std::unique_ptr<Backend> make_backend(const BackendSetup& setup);
// Of the GPU's memory.
Footprint footprint(const Program& program, const WeightSource& weights, const Capacity& capacity);

}  // namespace ballast::cuda
