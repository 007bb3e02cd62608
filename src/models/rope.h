#pragma once

#include <optional>

#include "checkpoint/config.h"
#include "program/program.h"

namespace ballast {

struct RopeDefaults {
  double theta = 10000;
  std::optional<double> fraction;  // of a head that is rotated, in a family that can rotate less than all
  bool interleaved = false;
};

struct RopeSettings {
  Rope rope;
  int context_length = 0;    // the model's, or more if YaRN stretches it
  double softmax_scale = 1;  // what YaRN's `mscale_all_dim` asks of latent attention
};

// Reads rope_theta, rope_scaling and their like, for heads whose rotatable part is `width` wide.
RopeSettings read_rope(const Config& config, const RopeDefaults& defaults, int width, int context_length);

}  // namespace ballast
