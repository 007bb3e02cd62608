#include "placement/search/layer_planner.h"

#include <climits>
#include <cmath>
#include <numeric>
#include <optional>

#include "base/numbers.h"
#include "placement/checks.h"
#include "placement/search/bound.h"
#include "placement/search/polish.h"

namespace ballast::search {
namespace {

// A peak this near the bound is not worth more search.
constexpr float kCloseEnough = 1.00001F;
// How far a node's slowest rank may have to exceed the node's mean.
constexpr float kNodeSlack = 1.003F;

// A cluster whose ranks are the nodes and whose slots take groups, in proportion to the nodes' speeds.
Cluster nodes_as_ranks(const Cluster& cluster, const Layout& layout, int group_size) {
  Cluster nodes{std::vector<Cluster::Rank>(cluster.nodes, {0, 0})};
  int spare = cluster.groups;
  const auto room = [&](int node) {
    return layout.slots_of_node(node).size() / group_size - nodes.ranks[node].slots;
  };
  for (int node = 0; node < cluster.nodes; ++node) {
    Cluster::Rank& whole = nodes.ranks[node];
    for (const int rank : layout.ranks_of_node(node).each()) {
      whole.slots = std::max(whole.slots, divide_up(cluster.ranks[rank].slots, group_size));
      whole.speed += cluster.ranks[rank].slots == 0 ? 0 : cluster.ranks[rank].speed;
    }
    spare -= whole.slots;
    if (room(node) < 0)
      refuse("node ", node, " has too few slots for whole groups of ", group_size,
             " experts; plan without groups");
  }
  if (spare < 0) refuse("the ranks have more slots than their nodes' groups have experts");
  for (; spare > 0; --spare) {
    const int node = std::ranges::max(Span{0, cluster.nodes}.each(), {}, [&](int each) {
      return room(each) == 0 ? -1 : nodes.ranks[each].speed / (nodes.ranks[each].slots + 0.5);
    });
    if (room(node) == 0)
      refuse("the nodes' slots cannot hold ", cluster.groups, " whole groups of ", group_size,
             " experts; plan without groups");
    ++nodes.ranks[node].slots;
  }
  return nodes;
}

}  // namespace

LayerPlanner::LayerPlanner(const Cluster& cluster, int experts)
    : layout_(cluster), experts_(experts), group_size_(experts / cluster.groups) {
  if (cluster.nodes > 1) {
    groups_ = std::make_unique<LayerPlanner>(nodes_as_ranks(cluster, layout_, group_size_), cluster.groups);
  }
}

std::vector<float> LayerPlanner::group_loads(Loads loads) const {
  std::vector<float> sums(experts_ / group_size_);
  for (int expert = 0; expert < experts_; ++expert) sums[expert / group_size_] += loads[expert];
  return sums;
}

NodeExperts LayerPlanner::experts_by_node(const Board& groups) const {
  NodeExperts nodes(layout_.node_count());
  for (int slot = 0; slot < groups.layout().slot_count(); ++slot) {
    for (int member = 0; member < group_size_; ++member) {
      nodes[groups.layout().rank_of[slot]].push_back(groups.expert(slot) * group_size_ + member);
    }
  }
  return nodes;
}

NodeExperts LayerPlanner::fresh_nodes(Loads loads) const {
  if (groups_) {
    const std::vector<float> sums = group_loads(loads);
    return experts_by_node(groups_->fresh(sums, groups_->bound(sums)));
  }
  NodeExperts one(1, std::vector<int>(experts_));
  std::iota(one[0].begin(), one[0].end(), 0);
  return one;
}

// Each group on the node that has most of its copies, the clearest cases first.
LayerPlacement LayerPlanner::groups_by_node(const Origin& origin) const {
  std::vector<std::tuple<int, int, int>> homes;
  for (int group = 0; group < experts_ / group_size_; ++group) {
    std::vector<int> copies(layout_.node_count());
    for (int member = 0; member < group_size_; ++member) {
      for (const int rank : origin.ranks_with(group * group_size_ + member)) ++copies[layout_.node_of(rank)];
    }
    const auto most = std::ranges::max_element(copies);
    if (*most != 0) homes.emplace_back(-*most, group, most - copies.begin());
  }
  std::ranges::sort(homes);
  LayerPlacement nodes(layout_.node_count());
  for (const auto& [copies, group, node] : homes) nodes[node].push_back(static_cast<ExpertId>(group));
  return nodes;
}

float LayerPlanner::bound(Loads loads) const {
  return std::max(peak_bound(layout_, loads), groups_ ? groups_->bound(group_loads(loads)) : 0);
}

Board LayerPlanner::greedy(Loads loads) const { return pack(layout_, loads, fresh_nodes(loads)); }

Board LayerPlanner::fresh(Loads loads, float bound) const {
  Board board = greedy(loads);
  // With the groups placed, the busiest node's mean is a tighter limit than the bound.
  float goal = bound;
  for (int node = 0; groups_ && node < layout_.node_count(); ++node) {
    const Span slots = layout_.slots_of_node(node);
    const float load = std::accumulate(board.shares() + slots.begin, board.shares() + slots.end, 0.0F);
    goal = std::max(goal, load * groups_->layout_.slowness[node]);
  }
  polish(board, goal * kCloseEnough);
  return board;
}

bool LayerPlanner::explore_within(const NodeExperts& nodes, Loads loads, const Origin& origin, float goal,
                                  const Observer& observe) const {
  Board board(layout_, loads, origin.slots(layout_));
  mend(board, nodes);
  adjust(board, origin, goal, observe);
  if (board.peak() <= goal) return true;
  polish(board, goal);
  observe(board, origin.moves(board));
  if (board.peak() <= goal) return true;
  Board anew = pack(layout_, loads, nodes);
  polish(anew, goal);
  anew = origin.match_ranks(anew);
  observe(anew, origin.moves(anew));
  return anew.peak() <= goal;
}

void LayerPlanner::explore(Loads loads, const Origin& origin, float goal, bool thorough,
                           const Observer& observe) const {
  if (groups_) {
    const std::vector<float> sums = group_loads(loads);
    const LayerPlacement homes = groups_by_node(origin);
    const Origin group_origin(homes, sums.size());
    const Board kept = groups_->nearest(sums, group_origin, INFINITY, INT_MAX);
    const float within_reach = std::max(goal, kept.peak() * kNodeSlack);
    if (within_reach == goal || thorough) {
      const bool reached = explore_within(experts_by_node(kept), loads, origin, within_reach, observe);
      if (reached && within_reach == goal) return;
    } else {
      Board mended(layout_, loads, origin.slots(layout_));
      mend(mended, experts_by_node(kept));
      observe(mended, origin.moves(mended));
      if (mended.peak() <= goal) return;
    }
    const Board regrouped = groups_->nearest(sums, group_origin, goal / kNodeSlack, INT_MAX);
    if (explore_within(experts_by_node(regrouped), loads, origin, goal, observe)) return;
  }
  if (explore_within(fresh_nodes(loads), loads, origin, goal, observe)) return;
  const Board anew = origin.match_ranks(fresh(loads, bound(loads)));
  observe(anew, origin.moves(anew));
}

Board LayerPlanner::nearest(Loads loads, const Origin& origin, float goal, int max_moves) const {
  std::vector<int> best;
  std::pair<float, int> lowest{INFINITY, INT_MAX};
  explore(loads, origin, goal, max_moves != INT_MAX, [&](const Board& board, int moves) {
    const std::pair cost(std::max(goal, board.peak()), moves);
    if (moves > max_moves || cost >= lowest) return;
    lowest = cost;
    best = board.experts();
  });
  return {layout_, loads, std::move(best)};
}

}  // namespace ballast::search
