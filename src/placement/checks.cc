#include "placement/checks.h"

#include <cmath>

namespace ballast {

void check_loads(const Loads& loads) {
  if (loads.empty() || loads[0].empty()) refuse("the loads have no ", loads.empty() ? "layers" : "experts");
  constexpr double kMostLoad = 1e100;
  for (size_t layer = 0; layer < loads.size(); ++layer) {
    if (loads[layer].size() != loads[0].size()) {
      refuse("row ", layer, " of the loads has ", loads[layer].size(), " experts, and row 0 has ",
             loads[0].size());
    }
    for (size_t expert = 0; expert < loads[layer].size(); ++expert) {
      if (const double load = loads[layer][expert]; std::isnan(load) || load < 0 || load > kMostLoad) {
        refuse("row ", layer, ", expert ", expert, " has a load of ", load, "; loads are from 0 to ",
               kMostLoad);
      }
    }
  }
}

void check_cluster(const Cluster& cluster, int experts) {
  const size_t ranks = cluster.ranks.size();
  int64_t slots = 0;
  for (size_t rank = 0; rank < ranks; ++rank) {
    const auto [count, speed] = cluster.ranks[rank];
    if (count < 0) refuse("rank ", rank, " has ", count, " slots");
    if (count > experts) {
      refuse("rank ", rank, " has ", count, " slots for ", experts, " experts, and may hold none twice");
    }
    if (count != 0 && (std::isnan(speed) || speed < 1e-9 || speed > 1e18)) {
      refuse("rank ", rank, " has a speed of ", speed, "; speeds are from 1e-9 to 1e18");
    }
    slots += count;
  }
  if (slots < experts) refuse("there are ", slots, " slots in a layer, too few for ", experts, " experts");
  if (slots > kMostLayerSlots)
    refuse("there are ", slots, " slots in a layer; the limit is ", kMostLayerSlots);
  if (cluster.nodes < 1 || ranks % cluster.nodes != 0) {
    refuse(ranks, " ranks do not divide into ", cluster.nodes, " nodes");
  }
  if (cluster.groups < 1 || experts % cluster.groups != 0) {
    refuse(experts, " experts do not divide into ", cluster.groups, " groups");
  }
}

void check_current(const Placement& current, const Cluster& cluster, const Loads& loads) {
  if (current.size() != loads.size()) {
    refuse("the current placement has ", current.size(), " layers, and the loads have ", loads.size());
  }
  for (size_t layer = 0; layer < current.size(); ++layer) {
    if (current[layer].size() != cluster.ranks.size()) {
      refuse("row ", layer, " of the current placement has ", current[layer].size(), " ranks, not ",
             cluster.ranks.size());
    }
    for (size_t rank = 0; rank < current[layer].size(); ++rank) {
      for (const ExpertId expert : current[layer][rank]) {
        if (expert == kNoExpert || index(expert) < loads[0].size()) continue;
        refuse("row ", layer, ", rank ", rank, " of the current placement has expert ",
               static_cast<int>(expert), ", but the experts are 0 to ", loads[0].size() - 1);
      }
    }
  }
}

}  // namespace ballast
