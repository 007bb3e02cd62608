#pragma once

#include <cstddef>
#include <span>

#include "base/weights.h"

namespace ballast {

bool has_nan_code(std::span<const std::byte> codes);

// Turns a tile of another type into FP8, in place. Each block's scale takes its largest magnitude to 448, and
// ties round to even. Returns false, with the elements untouched, if one of them is not finite.
[[nodiscard]] bool quantize_block_wise(Tile& tile);

}  // namespace ballast
