#pragma once

#include <memory>

#include "base/weights.h"
#include "checkpoint/binding.h"

namespace ballast {

// Reads what `binding` points to in `table`. With `quantize`, quantizable matrices that are not stored as FP8
// become block-wise FP8. A matrix that `binding` lacks is reported as BF16, and cannot be read.
std::unique_ptr<WeightSource> stored_weights(std::unique_ptr<TensorTable> table, Binding binding,
                                             bool quantize);

}  // namespace ballast
