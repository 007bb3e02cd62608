#include "placement/search/layout.h"

#include <algorithm>

namespace ballast::search {

Layout::Layout(const Cluster& cluster)
    : node_ranks(static_cast<int>(cluster.ranks.size()) / cluster.nodes), first_slots{0} {
  for (const Cluster::Rank& rank : cluster.ranks) total_speed += rank.slots == 0 ? 0 : rank.speed;
  for (const Cluster::Rank& rank : cluster.ranks) {
    rank_of.insert(rank_of.end(), rank.slots, rank_count());
    slowness.push_back(rank.slots == 0 ? 0 : static_cast<float>(total_speed / rank.speed));
    slot_slowness.insert(slot_slowness.end(), rank.slots, slowness.back());
    first_slots.push_back(slot_count());
  }
}

bool Layout::has_equal_ranks() const {
  return std::ranges::all_of(rank_of, [&](int rank) {
    return slowness[rank] == slot_slowness[0] && slots(rank).size() == slots(rank_of[0]).size();
  });
}

}  // namespace ballast::search
