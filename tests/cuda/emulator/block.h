#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

// Runs the threads of a block as fibers of the calling thread. Each goes on until it must wait for others,
// which shows up most missing barriers.
namespace ballast::cuda::emulator {

struct PendingCopy {
  void* to;
  const void* from;
};

struct Thread {
  int index = 0;
  uint32_t collectives = 0;
  std::deque<std::vector<PendingCopy>> copies;  // in groups, of which the last is still open
};

struct Block {
  std::array<int, 3> index;
  std::array<int, 3> grid;
  std::byte* shared;
};

// Throws Error if threads wait for each other in vain.
void run_block(const Block& block, int threads, const std::function<void()>& kernel);

// For the kernel.
const Block& this_block();
Thread& this_thread();
void wait_for_block();

// Every lane of the warp offers some words, and gets those of all.
using Offer = std::array<uint32_t, 6>;
const std::array<Offer, 32>& meet_warp(const Offer& offer);

}  // namespace ballast::cuda::emulator
