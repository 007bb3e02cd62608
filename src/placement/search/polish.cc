#include "placement/search/polish.h"

#include <utility>

#include "base/numbers.h"

namespace ballast::search {
namespace {

// Work is counted in pairs of slots looked at, rather than in time, so that plans can be repeated.
constexpr float kMostWork = 2500;    // for each slot
constexpr float kWorkPerGap = 1e6F;  // for each slot, times the share by which the peak exceeds the goal
constexpr float kStepWork = 400;     // what a step costs besides
constexpr float kLeastSlots = 128;   // smaller layers get as much work as this many slots

constexpr int kMostExtraKicks = 6;

class Polisher {
 public:
  Polisher(Board& board, float goal)
      : board_(board), layout_(board.layout()), goal_(goal), bars_(layout_.slot_count()) {}

  void run() {
    descend();
    // Swaps cannot change the number of copies, or pass an expert round three ranks. A random change can.
    int failures = 0;
    for (auto best = unevenness(); best.first > goal_ && work_ < allowance(best.first);) {
      const size_t mark = board_.mark();
      kick(board_.slowest());
      // Once single changes have all failed, several go together.
      const int most_extra = std::min(kMostExtraKicks, 2 * failures / layout_.slot_count());
      for (int extra = draw({0, most_extra + 1}); extra > 0; --extra) {
        kick(layout_.rank_of[draw({0, layout_.slot_count()})]);
      }
      descend();
      if (const auto reached = unevenness(); reached < best) {
        best = reached;
        failures = 0;
      } else {
        ++failures;
        board_.undo(mark);
      }
    }
  }

 private:
  float allowance(float peak) const {
    return std::max<float>(kLeastSlots, layout_.slot_count()) *
           std::min(kMostWork, kWorkPerGap * (peak / goal_ - 1));
  }

  std::pair<float, double> unevenness() const {
    double squares = 0;
    for (const float time : board_.times()) squares += time * time;
    return {board_.peak(), squares};
  }

  void descend() {
    for (int rank = board_.slowest(); board_.times()[rank] > goal_ && swap_out_of(rank);)
      rank = board_.slowest();
  }

  // Makes the swap that leaves the slower of the two ranks fastest.
  bool swap_out_of(int rank) {
    const Span others = layout_.slots_of_node(layout_.node_of(rank));
    const float* const shares = board_.shares();
    const float* const rests = board_.rests();
    const float* const slowness = layout_.slot_slowness.data();
    const float* const bars = bars_.data();
    const float limit = board_.times()[rank] * (1 - kNoise);

    bar_experts_of(rank, 1);
    Choice best;
    int leaving = kNone;
    for (const int slot : layout_.slots(rank).each()) {
      bar_ranks_with(board_.expert(slot), 1);
      const Choice choice =
          best_slot(others, [=, share = shares[slot], rest = rests[slot], own = slowness[slot]](int other) {
            return limit - std::max((rest + shares[other]) * own, (rests[other] + share) * slowness[other]) -
                   bars[other] * limit;
          });
      bar_ranks_with(board_.expert(slot), -1);
      if (choice.score > best.score) best = choice, leaving = slot;
    }
    bar_experts_of(rank, -1);

    work_ += kStepWork + float(others.size() * layout_.slots(rank).size());
    if (leaving != kNone) board_.swap(leaving, best.slot);
    return leaving != kNone;
  }

  // These two rule out the swaps that would put an expert twice on a rank.
  void bar_experts_of(int rank, float change) {
    for (const int slot : layout_.slots(rank).each()) {
      board_.for_copies(board_.expert(slot), [&](int copy) { bars_[copy] += change; });
    }
  }
  void bar_ranks_with(int expert, float change) {
    if (board_.copies(expert) == 1) return;
    board_.for_copies(expert, [&](int copy) {
      for (const int slot : layout_.slots(layout_.rank_of[copy]).each()) bars_[slot] += change;
    });
  }

  int draw(Span slots) { return slots.begin + static_cast<int>(random_bits(0, draws_++) % slots.size()); }

  // Between a slot of this rank and any other: a swap, or one expert's copy over the other's.
  void kick(int rank) {
    constexpr int kAttempts = 16;
    work_ += kStepWork / 4;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const int slot = draw(layout_.slots(rank));
      const int other = draw(layout_.slots_of_node(layout_.node_of(rank)));
      const int own = board_.expert(slot);
      const int theirs = board_.expert(other);
      const bool can_go = !board_.holds(layout_.rank_of[other], own);
      const bool can_come = !board_.holds(rank, theirs);
      const int kind = draw({0, 3});
      if (kind == 0 && can_go && board_.copies(theirs) > 1) return board_.put(other, own);
      if (kind == 1 && can_come && board_.copies(own) > 1) return board_.put(slot, theirs);
      if (kind == 2 && can_go && can_come) return board_.swap(slot, other);
    }
  }

  Board& board_;
  const Layout& layout_;
  float goal_;
  std::vector<float> bars_;  // by slot: how many reasons there are not to swap with it
  float work_ = 0;
  uint64_t draws_ = 0;
};

}  // namespace

BALLAST_VECTORIZED void polish(Board& board, float goal) { Polisher(board, goal).run(); }

}  // namespace ballast::search
