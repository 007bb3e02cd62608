#pragma once

#include <memory>

#include "program/backend.h"

// Packed weights and Highway kernels, on one team of threads.
namespace ballast::cpu {

std::unique_ptr<Backend> make_backend(const BackendSetup& setup);
Footprint footprint(const Program& program, const WeightSource& weights, const Capacity& capacity,
                    IntegerWeights integers);

}  // namespace ballast::cpu
