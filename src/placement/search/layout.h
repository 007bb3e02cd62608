#pragma once

#include <ranges>
#include <vector>

#include "placement/cluster.h"

// The planner's insides. Slots, ranks and experts are plain indices here.
namespace ballast::search {

struct Span {
  int begin = 0;
  int end = 0;

  int size() const { return end - begin; }
  auto each() const { return std::views::iota(begin, end); }
};

// A cluster's slots, numbered rank by rank.
struct Layout {
  explicit Layout(const Cluster& cluster);

  int rank_count() const { return static_cast<int>(slowness.size()); }
  int slot_count() const { return static_cast<int>(rank_of.size()); }
  int node_count() const { return rank_count() / node_ranks; }

  // Lost ones aside.
  bool has_equal_ranks() const;

  int node_of(int rank) const { return rank / node_ranks; }
  Span ranks_of_node(int node) const { return {node * node_ranks, (node + 1) * node_ranks}; }
  Span slots(int rank) const { return {first_slots[rank], first_slots[rank + 1]}; }
  Span slots_of_node(int node) const {
    return {first_slots[node * node_ranks], first_slots[(node + 1) * node_ranks]};
  }

  int node_ranks;
  double total_speed = 0;  // of the ranks that have slots
  std::vector<int> first_slots;
  std::vector<int> rank_of;
  // Scaled so that every rank's time is 1 when a total load of 1 is spread perfectly.
  std::vector<float> slowness;
  std::vector<float> slot_slowness;
};

}  // namespace ballast::search
