#pragma once

#include <cuda_bf16.h>

#include <cub/block/block_scan.cuh>
#include <cute/arch/copy_sm80.hpp>
#include <cute/arch/mma_sm80.hpp>

#include "backends/cuda/kernels/types.h"

// All that the kernels use of the hardware. tests/cuda/emulator has the same functions for the host.
#define BALLAST_DEVICE __device__ __forceinline__
#define BALLAST_UNROLL _Pragma("unroll")
#define BALLAST_DONT_UNROLL _Pragma("unroll 1")

namespace ballast::cuda {

struct Index {
  int x, y, z;
};
struct alignas(16) Words {
  uint32_t at[4];
};

BALLAST_DEVICE int thread_index() { return threadIdx.x; }
BALLAST_DEVICE Index block_index() { return {int(blockIdx.x), int(blockIdx.y), int(blockIdx.z)}; }
BALLAST_DEVICE Index grid_size() { return {int(gridDim.x), int(gridDim.y), int(gridDim.z)}; }

BALLAST_DEVICE std::byte* shared_memory() {
  extern __shared__ Words memory[];
  return reinterpret_cast<std::byte*>(memory);
}

BALLAST_DEVICE void sync_block() { __syncthreads(); }
BALLAST_DEVICE void sync_warp() { __syncwarp(); }

template <class T>
BALLAST_DEVICE T shuffle(T value, int lane) {
  return __shfl_sync(0xffffffff, value, lane);
}
template <class T>
BALLAST_DEVICE T shuffle_xor(T value, int mask) {
  return __shfl_xor_sync(0xffffffff, value, mask);
}

template <class T>
BALLAST_DEVICE T atomic_add(T* place, T value) {
  return atomicAdd(place, value);
}
// This thread's earlier writes reach other blocks before its later ones.
BALLAST_DEVICE void fence() { __threadfence(); }
// Past the L1 cache, for what another block of this launch has written.
BALLAST_DEVICE float load_fresh(const float* place) { return __ldcg(place); }
BALLAST_DEVICE Words load_words(const void* place) {
  const uint4 words = *static_cast<const uint4*>(place);
  return {{words.x, words.y, words.z, words.w}};
}

// Returns the sum of the values of the threads before this one.
template <int kThreads, class T>
BALLAST_DEVICE T scan_block(T value, T& total) {
  using Scan = cub::BlockScan<T, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Scan::TempStorage storage;
  Scan(storage).ExclusiveSum(value, value, total);
  __syncthreads();
  return value;
}

BALLAST_DEVICE void copy_async(void* shared, const void* global) {
  cute::SM80_CP_ASYNC_CACHEGLOBAL<uint4>::copy(*static_cast<const uint4*>(global),
                                               *static_cast<uint4*>(shared));
}
BALLAST_DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int kPendingGroups>
BALLAST_DEVICE void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPendingGroups) : "memory");
}

// mma.sync.m16n8k16 on bfloat16, into float32.
BALLAST_DEVICE void mma(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  cute::SM80_16x8x16_F32BF16BF16F32_TN::fma(c[0], c[1], c[2], c[3], a[0], a[1], a[2], a[3], b0, b1, c[0],
                                            c[1], c[2], c[3]);
}

BALLAST_DEVICE uint32_t bits_of(float value) { return __float_as_uint(value); }
BALLAST_DEVICE float float_of(uint32_t bits) { return __uint_as_float(bits); }
BALLAST_DEVICE uint32_t pick_bytes(uint32_t low, uint32_t high, uint32_t selector) {
  return __byte_perm(low, high, selector);
}

// Rounds both to the nearest bfloat16.
BALLAST_DEVICE uint32_t pack_bf16(float low, float high) {
  uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}
// Adding -0 changes no product, and sm_80 has no plain multiplication of these.
BALLAST_DEVICE uint32_t multiply_bf16_pairs(uint32_t left, uint32_t right) {
  uint32_t product;
  asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(product) : "r"(left), "r"(right), "r"(0x80008000U));
  return product;
}

}  // namespace ballast::cuda
