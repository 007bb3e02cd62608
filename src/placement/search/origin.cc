#include "placement/search/origin.h"

#include <map>
#include <numeric>
#include <tuple>
#include <utility>

namespace ballast::search {

Origin::Origin(const LayerPlacement& placement, size_t experts)
    : placement_(placement), firsts_(experts + 1) {
  const auto for_copies = [&](const auto& visit) {
    std::vector<int> last_ranks(experts, kNone);
    for (int rank = static_cast<int>(placement.size()) - 1; rank >= 0; --rank) {
      for (const ExpertId id : placement[rank]) {
        if (id != kNoExpert && std::exchange(last_ranks[index(id)], rank) != rank) visit(rank, index(id));
      }
    }
  };
  for_copies([&](int, size_t expert) { ++firsts_[expert]; });
  std::partial_sum(firsts_.begin(), firsts_.end(), firsts_.begin());
  ranks_.resize(firsts_.back());
  for_copies([&](int rank, size_t expert) { ranks_[--firsts_[expert]] = rank; });
}

std::vector<int> Origin::slots(const Layout& layout) const {
  std::vector<int> experts(layout.slot_count(), kNone);
  for (int rank = 0; rank < layout.rank_count(); ++rank) {
    const auto fitting = placement_[rank] | std::views::take(layout.slots(rank).size());
    std::ranges::transform(fitting, experts.begin() + layout.slots(rank).begin,
                           [](ExpertId id) { return static_cast<int>(id); });
  }
  return experts;
}

int Origin::moves(const Board& board) const {
  return static_cast<int>(std::ranges::count_if(Span{0, board.layout().slot_count()}.each(), [&](int slot) {
    return !holds(board.layout().rank_of[slot], board.expert(slot));
  }));
}

Board Origin::match_ranks(const Board& board) const {
  const Layout& layout = board.layout();
  const auto kind = [&](int rank) {
    return std::tuple(layout.node_of(rank), layout.slots(rank).size(), layout.slowness[rank]);
  };
  struct Pair {
    int common, from, to;
  };
  std::vector<Pair> pairs;
  std::vector<int> common(layout.rank_count());
  for (int from = 0; from < layout.rank_count(); ++from) {
    const auto for_holders = [&](const auto& visit) {
      for (const int slot : layout.slots(from).each())
        std::ranges::for_each(ranks_with(board.expert(slot)), visit);
    };
    for_holders([&](int to) { ++common[to]; });
    for_holders([&](int to) {
      if (const int count = std::exchange(common[to], 0); count != 0 && kind(from) == kind(to))
        pairs.push_back({count, from, to});
    });
  }
  std::ranges::stable_sort(pairs, std::greater(), &Pair::common);

  std::vector<int> experts(layout.slot_count());
  std::vector<bool> given(layout.rank_count());
  std::vector<bool> filled(layout.rank_count());
  const auto give = [&](int from, int to) {
    std::copy_n(board.experts().begin() + layout.slots(from).begin, layout.slots(from).size(),
                experts.begin() + layout.slots(to).begin);
    given[from] = filled[to] = true;
  };
  for (const Pair& pair : pairs) {
    if (!given[pair.from] && !filled[pair.to]) give(pair.from, pair.to);
  }
  std::multimap<decltype(kind(0)), int> unfilled;
  for (int rank = 0; rank < layout.rank_count(); ++rank) {
    if (!filled[rank]) unfilled.emplace(kind(rank), rank);
  }
  for (int rank = 0; rank < layout.rank_count(); ++rank) {
    if (!given[rank]) give(rank, unfilled.extract(unfilled.lower_bound(kind(rank))).mapped());
  }
  return {layout, board.loads(), std::move(experts)};
}

}  // namespace ballast::search
