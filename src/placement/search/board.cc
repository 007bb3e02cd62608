#include "placement/search/board.h"

#include <utility>

namespace ballast::search {

Board::Board(const Layout& layout, std::span<const float> loads, std::vector<int> experts)
    : layout_(&layout),
      loads_(loads),
      experts_(std::move(experts)),
      copies_(loads.size()),
      first_copies_(loads.size(), kNone),
      next_copies_(experts_.size()),
      shares_(experts_.size()),
      rests_(experts_.size()),
      times_(layout.rank_count()) {
  for (int slot = 0; slot < layout.slot_count(); ++slot) link(slot, experts_[slot]);
  for (int slot = 0; slot < layout.slot_count(); ++slot) {
    if (const int held = experts_[slot]; held != kNone) shares_[slot] = loads[held] / float(copies_[held]);
  }
  for (int rank = 0; rank < layout.rank_count(); ++rank) sum_rank(rank);
}

bool Board::holds(int rank, int expert) const {
  const auto held = std::span(experts_).subspan(layout_->slots(rank).begin, layout_->slots(rank).size());
  return std::ranges::find(held, expert) != held.end();
}

int Board::slowest() const {
  // Times are not negative, so their bits have the same order, and a maximum of integers is vectorized.
  int32_t highest = 0;
  for (const float time : times_) highest = std::max(highest, std::bit_cast<int32_t>(time));
  return static_cast<int>(std::ranges::find(times_, std::bit_cast<float>(highest)) - times_.begin());
}

void Board::put(int slot, int expert) {
  changes_.push_back({slot, kNone, experts_[slot]});
  replace(slot, expert);
}

void Board::swap(int slot, int other) {
  changes_.push_back({slot, other, kNone});
  exchange(slot, other);
}

void Board::undo(size_t mark) {
  for (; changes_.size() > mark; changes_.pop_back()) {
    const auto [slot, other, expert] = changes_.back();
    other == kNone ? replace(slot, expert) : exchange(slot, other);
  }
}

void Board::link(int slot, int expert) {
  experts_[slot] = expert;
  if (expert == kNone) return;
  next_copies_[slot] = std::exchange(first_copies_[expert], slot);
  ++copies_[expert];
}

void Board::unlink(int slot) {
  if (experts_[slot] == kNone) return;
  int* pointer = &first_copies_[experts_[slot]];
  while (*pointer != slot) pointer = &next_copies_[*pointer];
  *pointer = next_copies_[slot];
  --copies_[experts_[slot]];
}

void Board::replace(int slot, int expert) {
  const int before = experts_[slot];
  unlink(slot);
  link(slot, expert);
  shares_[slot] = 0;
  if (expert == kNone) sum_rank(layout_->rank_of[slot]);
  for (const int changed : {before, expert}) {
    if (changed == kNone) continue;
    for_copies(changed, [&](int copy) {
      shares_[copy] = loads_[changed] / float(copies_[changed]);
      sum_rank(layout_->rank_of[copy]);
    });
  }
}

void Board::exchange(int slot, int other) {
  const int first = experts_[slot];
  const int second = experts_[other];
  unlink(slot);
  unlink(other);
  link(slot, second);
  link(other, first);
  std::swap(shares_[slot], shares_[other]);
  sum_rank(layout_->rank_of[slot]);
  sum_rank(layout_->rank_of[other]);
}

// From the shares each time, so that no rounding builds up.
void Board::sum_rank(int rank) {
  const Span slots = layout_->slots(rank);
  double sum = 0;
  for (const int slot : slots.each()) sum += shares_[slot];
  const auto load = static_cast<float>(sum);
  for (const int slot : slots.each()) rests_[slot] = load - shares_[slot];
  times_[rank] = load * layout_->slowness[rank];
}

}  // namespace ballast::search
