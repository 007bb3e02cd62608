#include "placement/search/bound.h"

#include <cmath>
#include <numeric>

#include "placement/search/packing.h"

namespace ballast::search {

// Some rank holds the largest copy, and beside it no less than the lightest experts, split as far as they can
// be.
float peak_bound(const Layout& layout, std::span<const float> loads) {
  int live_ranks = 0;
  int most_slots = 0;
  for (int rank = 0; rank < layout.rank_count(); ++rank) {
    live_ranks += layout.slots(rank).size() != 0 ? 1 : 0;
    most_slots = std::max(most_slots, layout.slots(rank).size());
  }
  std::vector<int> experts(loads.size());
  std::iota(experts.begin(), experts.end(), 0);
  const std::vector<int> copies = allot_copies(loads, experts, layout.slot_count(), live_ranks);
  float largest = 0;
  for (const int expert : experts) largest = std::max(largest, loads[expert] / float(copies[expert]));

  std::vector<float> lightest(most_slots);  // the sum of so many
  std::partial_sort_copy(loads.begin(), loads.end(), lightest.begin() + 1, lightest.end());
  std::partial_sum(lightest.begin(), lightest.end(), lightest.begin());
  const auto most_copies = float(std::min<int>(live_ranks, layout.slot_count() - loads.size() + 1));
  float least = INFINITY;
  for (int rank = 0; rank < layout.rank_count(); ++rank) {
    const int slots = layout.slots(rank).size();
    if (slots != 0)
      least = std::min(least, (largest + lightest[slots - 1] / most_copies) * layout.slowness[rank]);
  }
  return std::max(1.0F, least);
}

}  // namespace ballast::search
