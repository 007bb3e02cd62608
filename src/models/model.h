#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/weights.h"
#include "program/program.h"

namespace ballast {

enum class Quantization { as_stored, block_wise_fp8 };

struct Model {
  std::string family;  // config.json's model_type
  Program program;
  std::unique_ptr<WeightSource> weights;
  std::vector<std::string> notes;  // settings that are accepted but not applied, for one process to log
};

// Reads a checkpoint folder's config and headers, and no weights. Throws Error unless every tensor is used
// or a known extra, and every parameter has a tensor of the right shape.
Model open_model(const std::filesystem::path& folder, Quantization quantization);

// The model that a bare config.json describes, with seeded random weights that spread tokens over the
// experts. The weights are FP8 if the config or `quantization` says so, and otherwise BF16.
Model random_model(const std::filesystem::path& config_file, Quantization quantization);

struct Inspection {
  // `model.weights` is null, and the program empty, if the config's faults leave the shapes unknown. With
  // other faults the weights can tell their dtype(), but must not be read.
  Model model;
  std::string dialect;                     // such as "Paddle"; empty if no tensors were looked at
  std::map<std::string, int64_t> formats;  // matrix parameters by how they are stored, such as "BF16"
  int64_t parameters = 0;                  // tied embeddings count once, and known extras not at all
  std::vector<std::string> faults;         // one line each
};

// What open_model would make of a folder, or random_model of a file, with every fault listed, not thrown.
Inspection inspect_model(const std::filesystem::path& folder_or_config, Quantization quantization);

}  // namespace ballast
