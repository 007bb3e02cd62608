#pragma once

#include <optional>

#include "cluster/rank_command.h"
#include "cluster/rank_setup.h"

namespace ballast {

struct Host : HostRanks {
  HostFacts facts;
};

// Asking for GPUs starts their driver, which takes a while.
HostFacts facts_of_this_host(bool with_gpus);

// Shares a host's cores among its ranks. With a thread for every core, each rank gets its own run of them.
// With fewer, other programs may want some, so a rank is only kept to its NUMA node.
std::vector<Seat> seat_ranks(const Host& host, std::optional<int> threads);

// Makes `available_memory` that of the GPUs, as far as the ranks may use it. Throws Error without GPUs.
void count_gpu_memory(Host& host, double utilization);

// The best that all of them have, or `wanted` if that is not empty. Throws Error.
std::string common_instruction_set(std::span<const Host> hosts, const std::string& wanted);

}  // namespace ballast
