#pragma once

// Which element of which lane holds each entry of mma.m16n8k16's operands, after the PTX manual.
namespace ballast::cuda::emulator {

struct Holder {
  int lane;
  int element;
};

constexpr Holder holder_in_a(int row, int k) {
  return {row % 8 * 4 + k % 8 / 2, k / 8 * 4 + row / 8 * 2 + k % 2};
}
constexpr Holder holder_in_b(int column, int k) { return {column * 4 + k % 8 / 2, k / 8 * 2 + k % 2}; }
constexpr Holder holder_in_c(int row, int column) {
  return {row % 8 * 4 + column / 2, row / 8 * 2 + column % 2};
}

}  // namespace ballast::cuda::emulator
