#pragma once

#include <span>

#include "program/ops.h"

namespace ballast {

struct Choice {
  ExpertId expert;
  float weight = 0;
};

// One token's experts, best first, with ties going to the lower number. Overwrites `logits`.
void choose_experts(const op::Routing& routing, std::span<float> logits, std::span<const float> bias,
                    std::span<Choice> choices);

// Replaces the experts with distinct ones drawn in proportion to `loads`.
void draw_experts(std::span<const double> loads, uint64_t seed, std::span<Choice> choices);

}  // namespace ballast
