#pragma once

#include "placement/cluster.h"
#include "placement/placement.h"

// Splits each expert's tokens among its replicas, unevenly, so that the slowest rank finishes sooner.
namespace ballast {

// An expert's weights must be read before it works on any token, so a few tokens take as long as many.
struct ExpertCost {
  double least_tokens = 0;  // whose arithmetic takes as long as that reading

  // In tokens' worth of time, for an expert that gets `tokens` in a step on average.
  double operator()(double tokens) const;
};

// For each expert, the share that goes to each of its holders, in the order of their ranks.
using Shares = std::vector<std::vector<float>>;

Shares even_shares(const LayerPlacement& layer, size_t experts);

// `tokens` are what each expert gets in one step. Ranks are equally fast unless `cluster` has them.
Shares share_tokens(const LayerPlacement& layer, std::span<const double> tokens, ExpertCost cost,
                    const Cluster& cluster = {});

std::vector<double> rank_times(const LayerPlacement& layer, std::span<const double> tokens,
                               const Shares& shares, ExpertCost cost, const Cluster& cluster = {});

}  // namespace ballast
