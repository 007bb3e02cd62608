#include "placement/search/budget.h"

#include <queue>
#include <tuple>

#include "placement/checks.h"

namespace ballast::search {

std::vector<int> spend_moves(const std::vector<Offers>& layers, int budget) {
  std::vector<int> granted;
  int left = budget;
  for (const Offers& offers : layers) {
    granted.push_back(offers.begin()->first);
    left -= granted.back();
  }
  if (left < 0) {
    refuse("the current placement needs ", budget - left, " moves to become valid, and max_moves is ",
           budget);
  }

  std::priority_queue<std::tuple<double, size_t, int>> bids;  // gain for each move, layer, its moves by then
  const auto bid = [&](size_t layer) {
    const auto taken = layers[layer].find(granted[layer]);
    std::tuple best(0.0, layer, 0);
    for (auto offer = std::next(taken); offer != layers[layer].end() && offer->first - taken->first <= left;
         ++offer) {
      const double gain = (taken->second - offer->second) / (offer->first - taken->first);
      if (gain > std::get<0>(best)) best = {gain, layer, offer->first};
    }
    if (std::get<0>(best) > 0) bids.push(best);
  };
  for (size_t layer = 0; layer < layers.size(); ++layer) bid(layer);
  while (!bids.empty()) {
    const auto [gain, layer, moves] = bids.top();
    bids.pop();
    if (moves - granted[layer] <= left) {
      left -= moves - granted[layer];
      granted[layer] = moves;
    }
    bid(layer);
  }
  return granted;
}

}  // namespace ballast::search
