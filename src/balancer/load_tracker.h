#pragma once

#include <cstdint>

#include "placement/placement.h"

namespace ballast {

// The tokens that each expert has been sent: ever, and of late.
class LoadTracker {
 public:
  LoadTracker(const Topology& topology, int experts_per_token);

  // `counts` is [layer][expert].
  void add(std::span<const uint64_t> counts);

  const std::vector<std::vector<uint64_t>>& totals() const { return totals_; }
  const Loads& recent() const { return recent_; }

 private:
  int experts_per_token_;
  std::vector<std::vector<uint64_t>> totals_;
  Loads recent_;
};

}  // namespace ballast
