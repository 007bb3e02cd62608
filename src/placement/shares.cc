#include "placement/shares.h"

#include <algorithm>
#include <cmath>

namespace ballast {
namespace {

struct Replica {
  size_t rank;
  double speed;
  double work = 0;
  double level = 0;  // its rank's time without it
};

// Pours `work` onto the replicas' ranks, least busy first, up to a common level. None gets less than `least`,
// unless it gets all or nothing. Returns the most by which a rank's time changed.
double pour(double work, double least, std::span<Replica> replicas, std::vector<double>& times) {
  for (Replica& each : replicas) each.level = times[each.rank] - each.work / each.speed;
  const auto finish = [&](const Replica& each) { return each.level + std::min(work, least) / each.speed; };
  std::ranges::sort(replicas, {}, [&](const Replica& each) { return std::pair(finish(each), each.rank); });

  size_t used = 1;
  double speed = replicas[0].speed;
  double volume = work + replicas[0].level * speed;
  for (; used < replicas.size(); ++used) {
    const Replica& next = replicas[used];
    if ((volume + next.level * next.speed) / (speed + next.speed) <= finish(next)) break;
    speed += next.speed;
    volume += next.level * next.speed;
  }

  double change = 0;
  for (size_t place = 0; place < replicas.size(); ++place) {
    Replica& each = replicas[place];
    each.work = place < used ? std::max(0.0, volume / speed - each.level) * each.speed : 0;
    const double time = each.level + each.work / each.speed;
    change = std::max(change, std::abs(time - times[each.rank]));
    times[each.rank] = time;
  }
  return change;
}

}  // namespace

// Below a few tokens, the expert is not needed in every step.
double ExpertCost::operator()(double tokens) const {
  return tokens >= least_tokens ? tokens : std::max(tokens, -least_tokens * std::expm1(-tokens));
}

Shares even_shares(const LayerPlacement& layer, size_t experts) {
  Shares shares(experts);
  for (const auto& held : layer) {
    for (const ExpertId expert : held) shares[index(expert)].push_back(0);
  }
  for (auto& each : shares) std::ranges::fill(each, 1 / float(each.size()));
  return shares;
}

// Each expert in turn is poured anew, until nothing changes. Where only tokens count, that ends at the
// optimum.
Shares share_tokens(const LayerPlacement& layer, std::span<const double> tokens, ExpertCost cost,
                    const Cluster& cluster) {
  Shares shares = even_shares(layer, tokens.size());
  std::vector<double> times(layer.size());
  std::vector<std::vector<Replica>> replicas(tokens.size());
  std::vector<size_t> divisible;
  for (size_t rank = 0; rank < layer.size(); ++rank) {
    for (const ExpertId id : layer[rank]) {
      const size_t expert = index(id);
      const size_t copies = shares[expert].size();
      const double work = cost(tokens[expert]) / double(copies);
      times[rank] += work / cluster.speed(rank);
      if (copies == 1 || work == 0) continue;
      if (replicas[expert].empty()) divisible.push_back(expert);
      replicas[expert].push_back({rank, cluster.speed(rank), work});
    }
  }
  std::ranges::stable_sort(divisible, std::greater(), [&](size_t expert) { return tokens[expert]; });

  constexpr int kMostSweeps = 40;
  const double negligible = 1e-4 * std::ranges::max(times);
  double change = INFINITY;
  for (int sweep = 0; sweep < kMostSweeps && change > negligible; ++sweep) {
    change = 0;
    for (const size_t expert : divisible) {
      change = std::max(change, pour(cost(tokens[expert]), cost.least_tokens, replicas[expert], times));
    }
  }

  for (const size_t expert : divisible) {
    double total = 0;
    for (const Replica& each : replicas[expert]) total += each.work;
    if (total == 0) continue;  // lost in rounding beside its ranks' other work
    std::ranges::sort(replicas[expert], {}, &Replica::rank);
    std::ranges::transform(replicas[expert], shares[expert].begin(),
                           [&](const Replica& each) { return static_cast<float>(each.work / total); });
  }
  return shares;
}

std::vector<double> rank_times(const LayerPlacement& layer, std::span<const double> tokens,
                               const Shares& shares, ExpertCost cost, const Cluster& cluster) {
  std::vector<size_t> seen(tokens.size());
  std::vector<double> times(layer.size());
  for (size_t rank = 0; rank < layer.size(); ++rank) {
    for (const ExpertId id : layer[rank]) {
      times[rank] += cost(tokens[index(id)] * shares[index(id)][seen[index(id)]++]) / cluster.speed(rank);
    }
  }
  return times;
}

}  // namespace ballast
