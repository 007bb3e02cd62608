#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/weights.h"

// All that differs between the ways one model is written to disk. Families use one set of names, those of
// Hugging Face's layout with a tensor per expert, and a Dialect says where a checkpoint keeps each.
namespace ballast {

// `key` first, and then the other keys that mean the same in a config.json.
std::vector<std::string_view> spellings_of_config_key(std::string_view key);

// Whether a tensor is one that checkpoints carry and serving does not need.
bool is_known_extra(std::string_view tensor);

struct Address {
  std::string tensor;
  std::vector<std::string> parts;  // the parameters whose outputs the tensor joins, in order; often just one
  std::optional<int> expert;       // its place in a tensor that stacks all of a layer's experts
  bool transposed = false;         // stored as [inputs, outputs]
};

class Dialect {
 public:
  // A rule applies if any of `tensors` is spelled its way. Config keys play no part: they are unreliable.
  explicit Dialect(const std::vector<std::string_view>& tensors);

  std::string_view name() const;
  Address locate(const std::string& parameter) const;

  // What a weight's tensor is called if it is FP8, and the names that its scale may have, likeliest first.
  std::string quantized_name(const std::string& weight) const;
  std::vector<std::string> scale_names(const std::string& weight) const;

  std::optional<Dtype> dtype(std::string_view label) const;

  struct Rename {
    std::string_view usual;
    std::string_view stored;
  };
  struct Fusion {
    std::vector<std::string_view> parts;
    std::string_view stored;
  };

 private:
  std::vector<Rename> renames_;
  std::vector<Fusion> fusions_;
  std::vector<Fusion> stacks_;
  bool paddle_ = false;
  bool inverse_scales_ = false;
};

}  // namespace ballast
