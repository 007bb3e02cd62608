#include "placement/search/layout.h"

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

}  // namespace ballast::search
