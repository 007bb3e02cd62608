#pragma once

#include <algorithm>
#include <functional>
#include <optional>

#include "cluster/messages.h"

namespace ballast {

enum class RankState { loading, ready, silent, lost, restarting };

struct RankStatus {
  RankId rank{};
  std::string host;
  int pid = 0;
  RankState state = RankState::loading;
  Effort effort;
  Occupancy occupancy;
};

struct ClusterStatus {
  struct AbsentHost {
    std::string name;
    std::string reason;
  };

  std::vector<RankStatus> ranks;
  std::vector<AbsentHost> absent_hosts;
  std::string trouble;  // why the ranks are not serving, once they have served
  uint64_t losses = 0;
  std::string last_loss;
  size_t held_requests = 0;
  int pages = 0;  // of each rank

  bool ready() const {
    return !ranks.empty() &&
           std::ranges::all_of(ranks, [](const RankStatus& rank) { return rank.state == RankState::ready; });
  }
};

// The ranks, as those who want tokens see them. Any thread may call it, and each call returns quickly.
class Generator {
 public:
  // Called on another thread, and must not block.
  using OnToken = std::function<void(Generated)>;

  virtual ~Generator() = default;

  // Calls `on_token` in order, up to and including a token with a finish, or until soon after cancel().
  virtual RequestId submit(Generation generation, std::optional<RankId> rank, OnToken on_token) = 0;
  // Does nothing if the request has ended.
  virtual void cancel(RequestId request) = 0;
  // For a constrained request, after each of its tokens.
  virtual void allow(RequestId request, TokenMask mask) = 0;
  virtual ClusterStatus status() const = 0;
};

}  // namespace ballast
