#pragma once

#include <cfloat>
#include <cmath>

#include "backends/cuda/kernels/launches.h"

// The primitives must have been declared before any kernel's file is included.
namespace ballast::cuda {

BALLAST_DEVICE int lane_index() { return thread_index() % kWarp; }
BALLAST_DEVICE int warp_index() { return thread_index() / kWarp; }
BALLAST_DEVICE int least(int one, int other) { return one < other ? one : other; }

BALLAST_DEVICE Bf16 to_bf16(float value) { return static_cast<Bf16>(pack_bf16(value, 0)); }
BALLAST_DEVICE float from_bf16(uint32_t bits) { return float_of(bits << 16); }
BALLAST_DEVICE float sigmoid(float value) { return 1 / (1 + expf(-value)); }

// Bytes 1 and 3 of a word, from FP8 to bfloat16. Shifted, a code reads as 2^-120 times its value, whether
// it is subnormal or not.
BALLAST_DEVICE uint32_t widen_fp8_pair(uint32_t word) {
  constexpr uint32_t kTwoToThe120 = 0x7b807b80;
  return multiply_bf16_pairs((word & 0x80008000) | (word >> 4 & 0x07f007f0), kTwoToThe120);
}

// Over each run of `kLanes` lanes. All of them get the same bits.
template <int kLanes = kWarp, class T, class Join>
BALLAST_DEVICE T reduce_lanes(T value, Join join) {
  BALLAST_UNROLL
  for (int mask = 1; mask < kLanes; mask *= 2) value = join(value, shuffle_xor(value, mask));
  return value;
}

struct Plus {
  template <class T>
  BALLAST_DEVICE T operator()(T one, T other) const {
    return one + other;
  }
};
struct Most {
  template <class T>
  BALLAST_DEVICE T operator()(T one, T other) const {
    return one > other ? one : other;
  }
};

// `scratch` has room for a value of each warp.
template <int kThreads, class T, class Join>
BALLAST_DEVICE T reduce_block(T value, Join join, T* scratch) {
  value = reduce_lanes(value, join);
  if (lane_index() == 0) scratch[warp_index()] = value;
  sync_block();
  value = scratch[0];
  for (int warp = 1; warp < kThreads / kWarp; ++warp) value = join(value, scratch[warp]);
  sync_block();
  return value;
}

// Unsigned numbers in the order of the floats.
BALLAST_DEVICE uint32_t order_of(float value) {
  const uint32_t bits = bits_of(value + 0.0F);
  return (bits >> 31) != 0 ? ~bits : bits | 0x80000000;
}

// The greatest of these has the greatest value, and of several the lowest index.
BALLAST_DEVICE unsigned long long rank_key(float value, int index) {
  return static_cast<unsigned long long>(order_of(value)) << 32 | ~static_cast<uint32_t>(index);
}
BALLAST_DEVICE int index_of(unsigned long long key) { return static_cast<int>(~static_cast<uint32_t>(key)); }

}  // namespace ballast::cuda
