#include "placement/search/packing.h"

#include <cmath>
#include <queue>

namespace ballast::search {
namespace {

// An index under a value that is not negative. These sort faster than pairs.
uint64_t keyed(float value, uint32_t index) { return uint64_t{std::bit_cast<uint32_t>(value)} << 32 | index; }

BALLAST_VECTORIZED void pack_node(const Layout& layout, std::span<const float> loads, int node,
                                  std::span<const int> experts, std::vector<int>& slots) {
  const Span ranks = layout.ranks_of_node(node);
  std::vector<int> next_slots = layout.first_slots;
  std::vector<float> times(layout.rank_count());
  std::vector<float> readiness(
      times.size());  // higher for a less busy rank, and 0 for one that cannot be chosen
  const auto reopen = [&](int rank) {
    readiness[rank] =
        next_slots[rank] == layout.slots(rank).end ? 0 : 1 / (times[rank] + 1e-20F * layout.slowness[rank]);
  };
  std::ranges::for_each(ranks.each(), reopen);
  const auto live = static_cast<int>(std::ranges::count_if(readiness, [](float each) { return each > 0; }));
  const std::vector<int> copies = allot_copies(loads, experts, layout.slots_of_node(node).size(), live);
  std::vector<uint64_t> order(experts.size());
  for (size_t i = 0; i < order.size(); ++i) order[i] = keyed(loads[experts[i]] / float(copies[i]), i);
  std::ranges::sort(order, std::greater());

  std::vector<int> taken;
  for (const uint64_t entry : order) {
    const auto i = static_cast<uint32_t>(entry);
    for (taken.clear(); std::ssize(taken) < copies[i];) {
      const int rank = best_slot(ranks, [&](int each) { return readiness[each]; }).slot;
      if (rank == kNone) break;
      readiness[rank] = 0;
      taken.push_back(rank);
    }
    for (const int rank : taken) {
      slots[next_slots[rank]++] = experts[i];
      times[rank] += loads[experts[i]] / float(taken.size()) * layout.slowness[rank];
      reopen(rank);
    }
  }
}

// An empty slot on the least busy rank, or else the replica that is missed least.
int find_room(const Board& board, Span slots) {
  return std::ranges::min(slots.each(), {}, [&](int slot) {
    const int held = board.expert(slot);
    if (held == kNone) return std::pair(0, board.times()[board.layout().rank_of[slot]]);
    if (board.copies(held) == 1) return std::pair(2, 0.0F);
    return std::pair(1, board.loads()[held] / float(board.copies(held) - 1));
  });
}

void complete_node(Board& board, int node, std::span<const int> experts) {
  const Span slots = board.layout().slots_of_node(node);
  std::vector<int> missing;
  std::ranges::copy_if(experts, std::back_inserter(missing),
                       [&](int each) { return board.copies(each) == 0; });
  std::ranges::stable_sort(missing, std::greater(), [&](int each) { return board.loads()[each]; });
  for (const int expert : missing) board.put(find_room(board, slots), expert);

  for (const int slot : slots.each()) {
    if (board.expert(slot) != kNone) continue;
    board.put(slot, std::ranges::max(experts, {}, [&](int each) {
                const bool held = board.holds(board.layout().rank_of[slot], each);
                return held ? -1 : board.loads()[each] / float(board.copies(each));
              }));
  }
}

}  // namespace

std::vector<int> allot_copies(std::span<const float> loads, std::span<const int> experts, int slots,
                              int most) {
  std::vector<int> copies(experts.size(), 1);
  int spare = slots - static_cast<int>(experts.size());
  if (spare == 0) return copies;
  // Of equal loads, the expert with fewer copies comes first.
  const auto key = [&](uint32_t i) {
    return keyed(loads[experts[i]] / float(copies[i]), uint32_t(0x10000 - copies[i]) << 16 | i);
  };
  // Only the `spare` heaviest experts can get a copy. The least of the heaviest in each of `spare` runs is a
  // quick floor under those.
  float floor = spare < std::ssize(experts) ? INFINITY : 0;
  for (int run = 0; run < spare && floor > 0; ++run) {
    float highest = 0;
    for (size_t i = run; i < experts.size(); i += spare) highest = std::max(highest, loads[experts[i]]);
    floor = std::min(floor, highest);
  }
  std::vector<uint64_t> keys(experts.size());
  size_t kept = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    keys[kept] = key(i);
    kept += loads[experts[i]] >= floor ? 1 : 0;
  }
  keys.resize(kept);
  std::priority_queue heaviest(std::less<>(), std::move(keys));
  for (; spare > 0; --spare) {
    const uint32_t i = heaviest.top() & 0xffff;
    heaviest.pop();
    if (++copies[i] < most) heaviest.push(key(i));
  }
  return copies;
}

Board pack(const Layout& layout, std::span<const float> loads, const NodeExperts& nodes) {
  std::vector<int> slots(layout.slot_count(), kNone);
  for (int node = 0; node < layout.node_count(); ++node) pack_node(layout, loads, node, nodes[node], slots);
  Board board(layout, loads, std::move(slots));
  // The last copies find no place when the only ranks with room have that expert already.
  for (int node = 0; node < layout.node_count(); ++node) complete_node(board, node, nodes[node]);
  return board;
}

void mend(Board& board, const NodeExperts& nodes) {
  const Layout& layout = board.layout();
  std::vector<int> homes(board.loads().size());
  for (int node = 0; node < layout.node_count(); ++node) {
    for (const int expert : nodes[node]) homes[expert] = node;
  }
  std::vector<int> last_ranks(homes.size(), kNone);
  for (int slot = 0; slot < layout.slot_count(); ++slot) {
    const int expert = board.expert(slot);
    const int rank = layout.rank_of[slot];
    if (expert == kNone) continue;
    if (last_ranks[expert] == rank || homes[expert] != layout.node_of(rank)) board.put(slot, kNone);
    last_ranks[expert] = rank;
  }
  for (int node = 0; node < layout.node_count(); ++node) complete_node(board, node, nodes[node]);
}

}  // namespace ballast::search
