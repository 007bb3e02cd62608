#pragma once

#include <cstddef>
#include <span>

#include "base/ids.h"

namespace ballast {

// Moves bytes between the ranks. All of them make the same series of calls.
class Exchange {
 public:
  // What passes between this rank and one other. Both spans lie in the device's memory.
  struct Transfer {
    std::span<const std::byte> outgoing;
    std::span<std::byte> incoming;  // the room before the call, and what has arrived after it
  };

  virtual ~Exchange() = default;

  virtual RankId rank() const = 0;
  virtual int rank_count() const = 0;

  // Takes one Transfer a rank, and leaves this rank's own alone. They must stay untouched until finish().
  virtual void start(std::span<Transfer> transfers) = 0;
  // Throws Error, naming a rank, if nothing moves within the exchange's deadline.
  virtual void finish() = 0;

  void all_to_all(std::span<Transfer> transfers) {
    start(transfers);
    finish();
  }
};

}  // namespace ballast
