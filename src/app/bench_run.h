#pragma once

#include "app/bench.h"
#include "deployment/deployment.h"

namespace ballast {

struct RunTimes {
  double prefill_seconds = 0;   // until every sequence has its first token
  double decode_seconds = 0;    // from then until each has `generate` more
  double decoded_tokens = 0;    // in that time
  double active_experts = 0;    // in one decode step, over all layers and ranks
  double sharing_fraction = 0;  // of the steps' time, on the rank where it is highest
  double moving_fraction = 0;   // likewise
  double longest_gap = 0;       // between two tokens of a sequence, in decode
  RebalanceResult reshuffle;
  size_t resident_bytes = 0;  // of all processes, at the end
};

// The longest that a sequence may get, since those that start first decode while the others are read.
int longest_sequence(const BenchOptions& options, int batch_rows);

// The same loads, dealt out so that the experts on `rank` are the hottest.
Loads skewed_onto(RankId rank, const Placement& placement, Loads loads);

// Submits all sequences at once, with prompts drawn from `seed`.
RunTimes time_run(Deployment& deployment, const BenchOptions& options, uint64_t seed);

}  // namespace ballast
