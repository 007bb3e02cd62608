#pragma once

#include <hwy/base.h>

#include <bit>
#include <cstdlib>
#include <cstring>

#include "backends/cuda/kernels/types.h"
#include "cuda/emulator/block.h"
#include "cuda/emulator/fragments.h"

// backends/cuda/kernels/primitives.cuh, for the host.
#define BALLAST_DEVICE inline
#define BALLAST_UNROLL
#define BALLAST_DONT_UNROLL

namespace ballast::cuda {

struct Index {
  int x, y, z;
};
struct alignas(16) Words {
  uint32_t at[4];
};

inline int thread_index() { return emulator::this_thread().index; }
inline Index block_index() { return std::bit_cast<Index>(emulator::this_block().index); }
inline Index grid_size() { return std::bit_cast<Index>(emulator::this_block().grid); }
inline std::byte* shared_memory() { return emulator::this_block().shared; }
inline void sync_block() { emulator::wait_for_block(); }
inline void sync_warp() { emulator::meet_warp({}); }

template <class T>
T shuffle(T value, int lane) {
  emulator::Offer offer{};
  std::memcpy(offer.data(), &value, sizeof value);
  std::memcpy(&value, emulator::meet_warp(offer)[lane].data(), sizeof value);
  return value;
}
template <class T>
T shuffle_xor(T value, int mask) {
  return shuffle(value, thread_index() % kWarp ^ mask);
}

template <class T>
T atomic_add(T* place, T value) {
  return (*place += value) - value;
}
inline void fence() {}
inline float load_fresh(const float* place) { return *place; }

inline void check_alignment(const void* place) {
  if (reinterpret_cast<uintptr_t>(place) % 16 != 0) std::abort();
}
inline Words load_words(const void* place) {
  check_alignment(place);
  Words words;
  std::memcpy(&words, place, sizeof words);
  return words;
}

template <int kThreads, class T>
T scan_block(T value, T& total) {
  thread_local std::array<T, kThreads + 1> sums;
  sums[thread_index() + 1] = value;
  sync_block();
  for (int thread = 0; thread_index() == 0 && thread < kThreads; ++thread) sums[thread + 1] += sums[thread];
  sync_block();
  value = sums[thread_index()];
  total = sums.back();
  sync_block();
  return value;
}

// The bytes arrive as late as they may, and until then their place holds NaN.
inline void copy_async(void* shared, const void* global) {
  check_alignment(shared);
  check_alignment(global);
  auto& groups = emulator::this_thread().copies;
  (groups.empty() ? groups.emplace_back() : groups.back()).push_back({shared, global});
  std::memset(shared, 0xff, 16);
}
inline void commit_copies() {
  auto& groups = emulator::this_thread().copies;
  groups.resize(std::max<size_t>(groups.size(), 1) + 1);
}
template <int kPendingGroups>
void await_copies() {
  for (auto& groups = emulator::this_thread().copies; groups.size() > kPendingGroups + 1;
       groups.pop_front()) {
    for (const auto& [to, from] : groups.front()) std::memcpy(to, from, 16);
  }
}

inline uint32_t bits_of(float value) { return std::bit_cast<uint32_t>(value); }
inline float float_of(uint32_t bits) { return std::bit_cast<float>(bits); }
inline float half_of(uint32_t pair, int half) { return float_of(pair >> 16 * half << 16); }

inline void mma(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  const emulator::Offer mine{a[0], a[1], a[2], a[3], b0, b1};
  const auto& offers = emulator::meet_warp(mine);
  const auto entry = [&](emulator::Holder holder, int first_word) {
    return half_of(offers[holder.lane][first_word + holder.element / 2], holder.element % 2);
  };
  const int lane = thread_index() % kWarp;
  for (const int row : {lane / 4, lane / 4 + 8}) {
    for (const int column : {lane % 4 * 2, lane % 4 * 2 + 1}) {
      float sum = 0;
#pragma GCC unroll 16
      for (int k = 0; k < 16; ++k)
        sum += entry(emulator::holder_in_a(row, k), 0) * entry(emulator::holder_in_b(column, k), 4);
      c[emulator::holder_in_c(row, column).element] += sum;
    }
  }
}

inline uint32_t pick_bytes(uint32_t low, uint32_t high, uint32_t selector) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  uint32_t picked = 0;
  for (int at = 0; at < 4; ++at) picked |= (bytes >> 8 * (selector >> 4 * at & 7) & 0xff) << 8 * at;
  return picked;
}
inline uint32_t pack_bf16(float low, float high) {
  return uint32_t{hwy::BitCastScalar<uint16_t>(hwy::BF16FromF32(high))} << 16 |
         hwy::BitCastScalar<uint16_t>(hwy::BF16FromF32(low));
}
inline uint32_t multiply_bf16_pairs(uint32_t left, uint32_t right) {
  return pack_bf16(half_of(left, 0) * half_of(right, 0), half_of(left, 1) * half_of(right, 1));
}

}  // namespace ballast::cuda
