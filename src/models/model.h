#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "base/weights.h"
#include "program/program.h"

namespace ballast {

enum class Quantization { as_stored, block_wise_fp8 };

struct Model {
  std::string family;  // config.json's model_type
  Program program;
  std::unique_ptr<WeightSource> weights;
};

// Reads a checkpoint folder's config and headers, and no weights. Throws Error unless every tensor is used
// or a known extra, and every parameter has a tensor of the right shape.
Model open_model(const std::filesystem::path& folder, Quantization quantization);

// The model that a bare config.json describes, with seeded random weights that spread tokens over the
// experts. The weights are FP8 if the config or `quantization` says so, and otherwise BF16.
Model random_model(const std::filesystem::path& config_file, Quantization quantization);

}  // namespace ballast
