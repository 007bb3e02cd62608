#pragma once

#include <functional>
#include <span>

#include "program/backend.h"

// The one way in which weights reach a back end, at start-up and in a rebalance.
namespace ballast {

// Of the stored bytes of some tiles, in whatever order they were read.
struct Digest {
  std::atomic<uint64_t> hash = 0;
  std::atomic<uint64_t> bytes = 0;
};

// One matrix on its way.
struct Fill {
  const MatrixRef* matrix;
  TileSink sink;
  Digest* digest;
  // Of a matrix that several ranks fill together, this rank does one run of tiles.
  int part = 0;
  int parts = 1;

  // The half of the work that comes after reading.
  void finish(const WeightSource& weights, Tile& tile) const;
};

// With the whole team. `progress` gets the fraction done, now and then, on the calling thread.
void fill_now(std::span<const Fill> fills, const WeightSource& weights, ThreadTeam& team,
              const std::function<void(double)>& progress);

}  // namespace ballast
