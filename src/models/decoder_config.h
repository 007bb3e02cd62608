#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "checkpoint/config.h"
#include "models/decoder.h"
#include "models/rope.h"
#include "models/size_limits.h"

// The parts of a config.json that several families read in the same way.
namespace ballast {

// What a family takes an absent key to mean.
struct Defaults {
  int context_length = 0;
  double norm_epsilon = 1e-6;
  RopeDefaults rope;
  std::optional<int> head_width;  // otherwise the heads divide the model's width among them
  bool tied_embeddings = false;
  bool latent_attention = false;
};

// A dense decoder without biases.
Decoder read_decoder(const Config& config, const Defaults& defaults);

// Biases on all of attention's projections, if `attention_bias` says so.
void read_attention_bias(const Config& config, Decoder& decoder);

using LayerFilter = std::function<bool(int layer)>;
inline bool every_layer(int) { return true; }

// The layers that `first_k_dense_replace` leaves.
LayerFilter after_dense_layers(const Config& config, int fallback);

// The layers that `decoder_sparse_step` picks and `mlp_only_layers` does not.
LayerFilter at_sparse_steps(const Config& config);

// Softmax routing to experts as wide as `width_key` says, with the chosen weights normalized.
ExpertsSpec read_experts(const Config& config, const Decoder& decoder, std::string_view width_key,
                         const LayerFilter& has_experts);

// `n_group` and `topk_group`, where a group is worth its `scored` best experts.
op::Routing::Groups read_groups(const Config& config, const ExpertsSpec& experts, int scored);

// Sigmoid scores with a bias for choosing, groups worth their two best experts, and shared experts.
ExpertsSpec read_bias_balanced_experts(const Config& config, const Decoder& decoder, int dense_layers,
                                       double routed_scale);

}  // namespace ballast
