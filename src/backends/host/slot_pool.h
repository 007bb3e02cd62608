#pragma once

#include <map>
#include <set>
#include <vector>

#include "base/ids.h"
#include "base/region.h"

namespace ballast {

// Blocks of memory for experts. Those of one size lie side by side, so that huge pages waste nothing even
// when a checkpoint's layers have different formats.
class SlotPool {
 public:
  explicit SlotPool(int slots);

  SlotId acquire(size_t bytes);
  std::byte* data(SlotId slot) const;
  void release(SlotId slot);

  // Released blocks stay resident until this call, since a rebalance reuses them at once.
  void rest();

 private:
  struct Shelf {
    Region memory;
    size_t used = 0;  // blocks from here on have never been handed out
    std::set<size_t> free;
  };
  struct Block {
    size_t bytes = 0;
    size_t offset = 0;
  };

  std::map<size_t, Shelf> shelves_;
  std::vector<Block> blocks_;
  std::vector<SlotId> free_;
};

}  // namespace ballast
