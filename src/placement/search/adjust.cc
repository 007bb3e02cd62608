#include "placement/search/adjust.h"

namespace ballast::search {
namespace {

// What a rank's time counts against a board. The square favours spreading a large excess, and the step
// favours finishing a rank, so that it needs no further move.
struct Penalty {
  static constexpr float kStep = 0.04F;
  float goal;

  float operator()(float time) const {
    // A product rather than a branch, for the vectorizer.
    const float excess = time - goal;
    return float(excess > 0) * (kStep + excess * (1 + excess));
  }
};

// A swap of two slots, or a copy of one slot's expert over the other's.
struct Change {
  float score = 0;  // penalty saved for each move
  int from = kNone;
  int to = kNone;
  bool swaps = false;

  void consider(const Change& other) {
    if (other.score > score) *this = other;
  }
};

class Adjuster {
 public:
  Adjuster(Board& board, const Origin& origin, float goal)
      : board_(board),
        layout_(board.layout()),
        origin_(origin),
        penalty_{goal},
        moved_(layout_.slot_count()),
        penalties_(moved_.size()),
        costs_in_(moved_.size()),
        costs_out_(moved_.size()),
        reliefs_(moved_.size()),
        losses_(moved_.size()),
        next_shares_(moved_.size()) {
    for (int slot = 0; slot < layout_.slot_count(); ++slot) note_moved(slot);
  }

  void run(const Observer& observe) {
    observe(board_, moves_);
    std::vector<int> late;
    while (true) {
      late.clear();
      for (int rank = 0; rank < layout_.rank_count(); ++rank) {
        if (board_.times()[rank] > penalty_.goal) late.push_back(rank);
      }
      if (!improve(late)) return;
      observe(board_, moves_);
    }
  }

 private:
  // So high a cost that nothing is gained for it.
  static constexpr float kBarred = 1e6F;
  // Added to every change's moves, so that free ones can be ranked too.
  static constexpr float kBaseCost = 0.2F;
  static constexpr int kRanksTried = 8;

  void note_moved(int slot) {
    moves_ -= static_cast<int>(moved_[slot]);
    moved_[slot] = origin_.holds(layout_.rank_of[slot], board_.expert(slot)) ? 0 : 1;
    moves_ += static_cast<int>(moved_[slot]);
  }

  double total_penalty() const {
    double total = 0;
    for (const float time : board_.times()) total += penalty_(time);
    return total;
  }

  // Makes one change for the slowest rank for which any helps.
  bool improve(std::vector<int>& late) {
    const double before = total_penalty();
    for (int tries = 0; !late.empty() && tries < kRanksTried; ++tries) {
      Change swap;
      Change copy;
      const auto slowest = std::ranges::max_element(late, {}, [&](int rank) { return board_.times()[rank]; });
      find_changes(*slowest, swap, copy);
      late.erase(slowest);
      // A copy's score is an estimate where the two experts share other ranks.
      if (copy.score > swap.score && attempt(copy, before)) return true;
      if (swap.score > 0 && attempt(swap, before)) return true;
    }
    return false;
  }

  bool attempt(const Change& change, double before) {
    const size_t mark = board_.mark();
    change.swaps ? board_.swap(change.from, change.to) : board_.put(change.to, board_.expert(change.from));
    if (total_penalty() > before - kNoise) {
      board_.undo(mark);
      return false;
    }
    note_moved(change.from);
    note_moved(change.to);
    return true;
  }

  // For each slot of the node: the penalty of its rank, and what the other ranks of its expert would save by
  // one more copy, or lose by that slot's going.
  void survey(Span slots) {
    const float* const shares = board_.shares();
    const float* const rests = board_.rests();
    const float* const slowness = layout_.slot_slowness.data();
    const Penalty penalty = penalty_;
    const auto with_share = [&](int slot, float share) {
      return penalty((rests[slot] + share) * slowness[slot]);
    };
    for (int slot = slots.begin; slot < slots.end; ++slot) {
      penalties_[slot] = with_share(slot, shares[slot]);
      next_shares_[slot] = shares[slot] / 2;
      reliefs_[slot] = penalties_[slot] - with_share(slot, shares[slot] / 2);
      losses_[slot] = kBarred;
    }
    for (const int slot : slots.each()) {
      const int expert = board_.expert(slot);
      const auto copies = float(board_.copies(expert));
      if (copies == 1 || losses_[slot] != kBarred) continue;
      const float more = board_.loads()[expert] / (copies + 1);
      const float fewer = board_.loads()[expert] / (copies - 1);
      float relief = 0;
      float loss = 0;
      board_.for_copies(expert, [&](int copy) {
        relief += penalties_[copy] - with_share(copy, more);
        loss += losses_[copy] = with_share(copy, fewer) - penalties_[copy];
      });
      board_.for_copies(expert, [&](int copy) {
        next_shares_[copy] = more;
        reliefs_[copy] = relief;
        losses_[copy] = loss - losses_[copy];
      });
    }
  }

  // For each slot: what it costs to bring its expert to `rank`.
  void price_coming(int rank, Span slots) {
    std::fill(&costs_in_[slots.begin], &costs_in_[slots.end - 1] + 1, 1.0F);
    for (const ExpertId id : origin_.placement()[rank]) {
      if (id != kNoExpert) board_.for_copies(static_cast<int>(id), [&](int copy) { costs_in_[copy] = 0; });
    }
    for (const int slot : layout_.slots(rank).each()) {
      board_.for_copies(board_.expert(slot), [&](int copy) { costs_in_[copy] = kBarred; });
    }
  }

  // For each slot: what it costs to put `expert` there instead.
  void price_going(int expert, Span slots) {
    for (int slot = slots.begin; slot < slots.end; ++slot) costs_out_[slot] = 1 - moved_[slot];
    for (const int rank : origin_.ranks_with(expert)) {
      for (const int slot : layout_.slots(rank).each()) costs_out_[slot] = -moved_[slot];
    }
    board_.for_copies(expert, [&](int copy) {
      for (const int slot : layout_.slots(layout_.rank_of[copy]).each()) costs_out_[slot] = kBarred;
    });
  }

  void find_changes(int rank, Change& swap, Change& copy) {
    const Span others = layout_.slots_of_node(layout_.node_of(rank));
    survey(others);
    price_coming(rank, others);
    const float* const shares = board_.shares();
    const float* const rests = board_.rests();
    const float* const slowness = layout_.slot_slowness.data();
    const Penalty penalty = penalty_;
    // A change that takes moves back is as good as a free one.
    const auto score = [](float gain, float cost) {
      return (gain - kNoise - float(cost > 4) * kBarred) / (kBaseCost + float(cost > 0) * cost);
    };
    for (const int slot : layout_.slots(rank).each()) {
      price_going(board_.expert(slot), others);
      const auto saved_here = [=, now = penalties_[slot], rest = rests[slot], own = slowness[slot]](
                                  float share) { return now - penalty((rest + share) * own); };
      const auto saved_there = [&](int other, float share) {
        return penalties_[other] - penalty((rests[other] + share) * slowness[other]);
      };
      const Choice swapped = best_slot(others, [&](int other) {
        return score(saved_here(shares[other]) + saved_there(other, shares[slot]),
                     costs_in_[other] - moved_[slot] + costs_out_[other]);
      });
      swap.consider({swapped.score, slot, swapped.slot, true});
      const Choice sent = best_slot(others, [&](int other) {
        return score(reliefs_[slot] + saved_there(other, next_shares_[slot]) - losses_[other],
                     costs_out_[other]);
      });
      copy.consider({sent.score, slot, sent.slot});
      if (board_.copies(board_.expert(slot)) == 1) continue;
      const Choice fetched = best_slot(others, [&](int other) {
        return score(reliefs_[other] + saved_here(next_shares_[other]) - losses_[slot],
                     costs_in_[other] - moved_[slot]);
      });
      copy.consider({fetched.score, fetched.slot, slot});
    }
  }

  Board& board_;
  const Layout& layout_;
  const Origin& origin_;
  Penalty penalty_;
  int moves_ = 0;
  // All by slot.
  std::vector<float> moved_;
  std::vector<float> penalties_;
  std::vector<float> costs_in_;
  std::vector<float> costs_out_;
  std::vector<float> reliefs_;
  std::vector<float> losses_;
  std::vector<float> next_shares_;
};

}  // namespace

BALLAST_VECTORIZED void adjust(Board& board, const Origin& origin, float goal, const Observer& observe) {
  Adjuster(board, origin, goal).run(observe);
}

}  // namespace ballast::search
