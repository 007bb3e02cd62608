#pragma once

#include <cstddef>
#include <vector>

namespace ballast {

// What a planner places experts on.
struct Cluster {
  struct Rank {
    int slots = 0;     // in each layer, all of which are filled; a lost rank has none
    double speed = 1;  // only the ratios matter
  };

  std::vector<Rank> ranks;

  // The ranks form `nodes` equal runs, and the experts `groups` equal runs. Each group stays on one node.
  int nodes = 1;
  int groups = 1;

  // 1, if the ranks are not given.
  double speed(size_t rank) const { return ranks.empty() ? 1 : ranks[rank].speed; }

  // Equal ranks, whose slots differ by one at most.
  static Cluster even(int ranks, int slots);
};

}  // namespace ballast
