#include "placement/search/adjust.h"

#include <array>
#include <cmath>
#include <utility>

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
        times_(layout_.rank_count()),
        last_surveys_(board.loads().size()),
        moved_(layout_.slot_count()),
        penalties_(moved_.size()),
        costs_in_(moved_.size()),
        costs_out_(moved_.size()),
        reliefs_(moved_.size()),
        losses_(moved_.size()),
        next_shares_(moved_.size()) {
    for (int slot = 0; slot < layout_.slot_count(); ++slot) note_moved(slot);
    for (int rank = 0; rank < layout_.rank_count(); ++rank) changed_ranks_.push_back(rank);
  }

  void run(const Observer& observe) {
    do {
      observe(board_, moves_);
    } while (improve());
  }

 private:
  // The cost of a change that would put an expert twice on a rank.
  static constexpr float kBarred = 1e6F;
  // Added to every change's moves, so that free ones can be ranked too.
  static constexpr float kBaseCost = 0.2F;
  static constexpr int kRanksTried = 8;

  void note_moved(int slot) {
    moves_ -= static_cast<int>(moved_[slot]);
    moved_[slot] = origin_.holds(layout_.rank_of[slot], board_.expert(slot)) ? 0 : 1;
    moves_ += static_cast<int>(moved_[slot]);
  }

  // Makes one change for the slowest rank for which any helps.
  bool improve() {
    survey_changes();
    excesses_ = times_;
    for (float& excess : excesses_) excess -= penalty_.goal;
    for (int tries = 0; tries < kRanksTried; ++tries) {
      const int rank = best_slot({0, layout_.rank_count()}, [&](int each) { return excesses_[each]; }).slot;
      if (rank == kNone) break;
      excesses_[rank] = 0;
      Change swap;
      Change copy;
      find_changes(rank, swap, copy);
      // A copy's score is an estimate where the two experts share other ranks.
      if (copy.score > swap.score && attempt(copy)) return true;
      if (swap.score > 0 && attempt(swap)) return true;
    }
    return false;
  }

  bool attempt(const Change& change) {
    const size_t mark = board_.mark();
    const std::array experts{board_.expert(change.from), board_.expert(change.to)};
    change.swaps ? board_.swap(change.from, change.to) : board_.put(change.to, experts[0]);
    const auto mark_rank = [&](int slot) { changed_ranks_.push_back(layout_.rank_of[slot]); };
    mark_rank(change.from);
    mark_rank(change.to);
    if (!change.swaps) {
      for (const int expert : experts) board_.for_copies(expert, mark_rank);
    }
    std::ranges::sort(changed_ranks_);
    changed_ranks_.erase(std::unique(changed_ranks_.begin(), changed_ranks_.end()), changed_ranks_.end());

    double gain = 0;
    for (const int rank : changed_ranks_)
      gain += double{penalty_(times_[rank])} - penalty_(board_.times()[rank]);
    if (gain < kNoise) {
      board_.undo(mark);
      changed_ranks_.clear();
      return false;
    }
    note_moved(change.from);
    note_moved(change.to);
    return true;
  }

  void survey_changes() {
    ++surveys_;
    for (const int rank : changed_ranks_) {
      times_[rank] = board_.times()[rank];
      for (const int slot : layout_.slots(rank).each()) penalties_[slot] = penalty_(times_[rank]);
    }
    for (const int rank : changed_ranks_) {
      for (const int slot : layout_.slots(rank).each()) {
        if (std::exchange(last_surveys_[board_.expert(slot)], surveys_) != surveys_)
          survey(board_.expert(slot));
      }
    }
    changed_ranks_.clear();
  }

  // For each copy: what the expert's ranks would save by one more, and what the others would lose by its
  // going.
  void survey(int expert) {
    const auto with_share = [&](int slot, float share) {
      return penalty_((board_.rests()[slot] + share) * layout_.slot_slowness[slot]);
    };
    const auto copies = float(board_.copies(expert));
    const float more = board_.loads()[expert] / (copies + 1);
    const float fewer = board_.loads()[expert] / std::max(1.0F, copies - 1);
    float relief = 0;
    float loss = 0;
    board_.for_copies(expert, [&](int copy) {
      relief += penalties_[copy] - with_share(copy, more);
      loss += losses_[copy] = with_share(copy, fewer) - penalties_[copy];
    });
    board_.for_copies(expert, [&](int copy) {
      next_shares_[copy] = more;
      reliefs_[copy] = relief;
      losses_[copy] = copies == 1 ? INFINITY : loss - losses_[copy];
    });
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
    price_coming(rank, others);
    const float* const shares = board_.shares();
    const float* const rests = board_.rests();
    const float* const slowness = layout_.slot_slowness.data();
    const Penalty penalty = penalty_;
    // A change that takes moves back is as good as a free one.
    const auto score = [](float gain, float cost) {
      return float(cost < kBarred / 2) * (std::max(gain, 0.0F) - kNoise) /
             (kBaseCost + float(cost > 0) * cost);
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
  std::vector<int> changed_ranks_;  // since the last survey
  std::vector<float> times_;        // by rank, at that survey
  std::vector<float> excesses_;
  int surveys_ = 0;
  std::vector<int> last_surveys_;  // by expert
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
