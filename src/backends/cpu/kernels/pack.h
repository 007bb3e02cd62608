#pragma once

#include <span>

#include "backends/cpu/kernels/packed_matrix.h"

namespace ballast::cpu {

// Writes a tile into its place, padding included. The matrix's format is the tile's own, f32 or an integer.
void pack(const Tile& tile, const PackedMatrix& matrix);

// One channel's weights, from a matrix in f32 or bf16.
void unpack_channel(const PackedMatrix& matrix, int channel, std::span<float> values);

}  // namespace ballast::cpu
