#include "backends/host/slot_pool.h"

#include <utility>

#include "base/error.h"

namespace ballast {

SlotPool::SlotPool(int slots) : blocks_(slots) {
  while (slots > 0) free_.push_back(static_cast<SlotId>(--slots));
}

SlotId SlotPool::acquire(size_t bytes) {
  if (free_.empty()) fail("all {} expert slots are in use", blocks_.size());
  Shelf& shelf = shelves_[bytes];
  if (shelf.used == 0) shelf.memory = Region(bytes * blocks_.size(), Region::Pages::huge);
  if (shelf.free.empty()) shelf.free.insert(std::exchange(shelf.used, shelf.used + bytes));

  const SlotId slot = free_.back();
  free_.pop_back();
  blocks_[index(slot)] = {bytes, shelf.free.extract(shelf.free.begin()).value()};
  return slot;
}

std::byte* SlotPool::data(SlotId slot) const {
  const Block& block = blocks_[index(slot)];
  return shelves_.at(block.bytes).memory.data() + block.offset;
}

void SlotPool::release(SlotId slot) {
  const Block& block = blocks_[index(slot)];
  shelves_.at(block.bytes).free.insert(block.offset);
  free_.push_back(slot);
}

void SlotPool::rest() {
  for (const auto& [bytes, shelf] : shelves_) {
    for (const size_t offset : shelf.free) shelf.memory.release(offset, bytes);
  }
}

}  // namespace ballast
