#pragma once

#include <optional>

#include "placement/cluster.h"
#include "placement/placement.h"

// Decides which experts each rank holds. These are pure functions: the same arguments give the same plan.
// They throw std::invalid_argument, naming the place.
//
// A plan fills every slot, has every expert, and has none twice on a rank. A rank's time is its share of the
// loads, split evenly among replicas, over its speed. A layer's peak is its slowest rank's time.
namespace ballast {

struct PlacementPlan {
  Placement placement;  // each rank's experts in the order of its slots
  int moves = 0;        // copies that a rank must fetch

  // Sums over the layers.
  double ideal = 0;        // every rank's time, if all were equal
  double bound = 0;        // no plan has a lower peak
  double peak = 0;         // of this plan
  double peak_before = 0;  // of the current placement, if there is one
};

// The most even plan that a short search finds.
PlacementPlan plan_from_scratch(const Cluster& cluster, const Loads& loads);

// Gives replicas to the heaviest experts and packs them heaviest first, as other planners do.
PlacementPlan plan_greedily(const Cluster& cluster, const Loads& loads);

struct Replanning {
  // A layer is left alone once its peak is within this share of a greedy plan's, or with unequal ranks of a
  // plan from scratch. Loads drift by more than that between plans.
  double tolerance = 0.004;
  // Over all layers, spent where they lower the peak most.
  std::optional<int> max_moves;
};

// Moves as few copies as it can, and leaves the others in their slots. `current` may have kNoExpert,
// duplicates, missing experts and lists of any length; what it takes to mend those counts as moves.
PlacementPlan replan(const Cluster& cluster, const Loads& loads, const Placement& current,
                     const Replanning& options = {});

}  // namespace ballast
