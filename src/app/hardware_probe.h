#pragma once

#include "base/region.h"
#include "deployment/plan.h"

namespace ballast {

// What the ranks' threads can do at best, in operations or bytes a second.
struct Limits {
  double bf16 = 0;
  double int8 = 0;
  double bandwidth = 0;
};

Limits higher(const Limits& first, const Limits& second);

// Measures on the ranks' cores, so the ranks should be idle.
class HardwareProbe {
 public:
  explicit HardwareProbe(const Plan& plan);

  Limits measure() const;
  size_t bytes() const { return memory_.size(); }

 private:
  ThreadTeam::Options team_;
  Region memory_;
};

}  // namespace ballast
