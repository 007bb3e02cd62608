#pragma once

#include <memory>

#include "base/weights.h"

namespace ballast {

// Weights for any program, the same in every run and made at the speed of a copy. Matrices are BF16, or with
// `fp8` block-wise FP8 where they are quantizable. Norms are 1 and biases 0.
std::unique_ptr<WeightSource> random_weights(bool fp8);

}  // namespace ballast
