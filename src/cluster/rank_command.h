#pragma once

#include <span>

#include "cluster/child_process.h"
#include "cluster/rank_link.h"

// The command lines that start this program as a rank, and the reading of them.
namespace ballast {

// The first argument of a rank.
inline constexpr std::string_view kRankCommand = "rank";

struct HostRanks {
  std::string name;
  int ranks = 1;
};

inline constexpr int kMostRanks = 1024;
int count_ranks_on(std::span<const HostRanks> hosts);

// `socket_file` is the descriptor that `address` names.
ChildProcess::Recipe local_rank(const RankAddress& address, int socket_file);

// The ranks are numbered in the order of `hosts`. The key travels in the environment.
ChildProcess::Recipe ranks_under_mpirun(const RankAddress& address, std::span<const HostRanks> hosts);

// In the new process: reads the arguments after kRankCommand.
RankAddress enter_rank(std::span<char* const> arguments);

}  // namespace ballast
