#pragma once

#include <cstdint>

#include "placement/placement.h"

namespace ballast {

using Counts = std::vector<std::vector<uint64_t>>;  // [expert layer][expert]

// The tokens that each expert has been sent: ever, and of late.
struct SeenLoads {
  Counts totals;
  Loads recent;
};

class LoadTracker {
 public:
  // `earlier` may be empty.
  LoadTracker(const Topology& topology, int experts_per_token, SeenLoads earlier);

  // `counts` is [layer][expert], of that rank's requests.
  void add(RankId rank, std::span<const uint64_t> counts);

  const SeenLoads& seen() const { return seen_; }
  // Without the earlier loads.
  Counts totals_of(RankId rank) const;

 private:
  int experts_per_token_;
  Counts zeros_;
  SeenLoads seen_;
  std::vector<Counts> by_rank_;
};

}  // namespace ballast
