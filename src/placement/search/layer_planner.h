#pragma once

#include <memory>

#include "placement/search/adjust.h"
#include "placement/search/packing.h"

namespace ballast::search {

// Plans one layer at a time. Loads sum to 1. Putting groups on nodes is the same problem as putting experts
// on ranks, so a second planner does that.
class LayerPlanner {
 public:
  using Loads = std::span<const float>;

  LayerPlanner(const Cluster& cluster, int experts);

  const Layout& layout() const { return layout_; }
  float bound(Loads loads) const;
  Board greedy(Loads loads) const;
  Board fresh(Loads loads, float bound) const;

  // Shows the observer valid boards, starting with the origin mended, until some reach `goal`. Unless it is
  // `thorough`, it skips those that only lie on the way to a miss.
  void explore(Loads loads, const Origin& origin, float goal, bool thorough, const Observer& observe) const;

  // Of those, the one with the fewest moves that reaches `goal`, or else the lowest peak within `max_moves`.
  Board nearest(Loads loads, const Origin& origin, float goal, int max_moves) const;

 private:
  std::vector<float> group_loads(Loads loads) const;
  NodeExperts experts_by_node(const Board& groups) const;
  NodeExperts fresh_nodes(Loads loads) const;
  LayerPlacement groups_by_node(const Origin& origin) const;
  bool explore_within(const NodeExperts& nodes, Loads loads, const Origin& origin, float goal,
                      const Observer& observe) const;

  Layout layout_;
  int experts_;
  int group_size_;
  std::unique_ptr<LayerPlanner> groups_;  // if there are several nodes
};

}  // namespace ballast::search
