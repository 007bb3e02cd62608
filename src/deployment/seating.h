#pragma once

#include <optional>

#include "cluster/rank_command.h"
#include "cluster/rank_setup.h"

namespace ballast {

struct Host : HostRanks {
  HostFacts facts;
};

HostFacts facts_of_this_host();

// Shares a host's cores among its ranks. With a thread for every core, each rank gets its own run of them.
// With fewer, other programs may want some, so a rank is only kept to its NUMA node.
std::vector<Seat> seat_ranks(const Host& host, std::optional<int> threads);

// The best that all of them have, or `wanted` if that is not empty. Throws Error.
std::string common_instruction_set(std::span<const Host> hosts, const std::string& wanted);

}  // namespace ballast
