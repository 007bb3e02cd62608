#include "models/decoder_config.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ballast {
namespace {

AttentionSpec read_grouped_attention(const Config& config, const Defaults& defaults, int width) {
  AttentionSpec spec{.heads = config.integer("num_attention_heads", limits::kHeads)};
  spec.key_heads = config.integer("num_key_value_heads", limits::kHeads, spec.heads);
  if (config.usable() && spec.heads % spec.key_heads != 0) {
    config.reject("num_key_value_heads", fmt::format("it must divide the {} attention heads", spec.heads));
  }
  const bool written = std::ranges::count(config.keys(), "head_dim") != 0;  // perhaps as null
  const int implied = defaults.head_width && !written ? *defaults.head_width : width / spec.heads;
  const bool plausible = implied >= limits::kHeadWidth.least && implied <= limits::kHeadWidth.most;
  spec.head_width = config.integer("head_dim", limits::kHeadWidth,
                                   plausible || !config.usable() ? std::optional(implied) : std::nullopt);
  return spec;
}

AttentionSpec read_latent_attention(const Config& config) {
  AttentionSpec::Latent latent{.width = config.integer("kv_lora_rank", limits::kWidth),
                               .rotated_width = config.integer("qk_rope_head_dim", limits::kHeadWidth),
                               .value_width = config.integer("v_head_dim", limits::kHeadWidth)};
  if (config.has("q_lora_rank")) latent.query_width = config.integer("q_lora_rank", limits::kWidth);
  if (config.usable() && latent.rotated_width % 2 != 0) config.reject("qk_rope_head_dim", "it must be even");
  return {.heads = config.integer("num_attention_heads", limits::kHeads),
          .head_width = config.integer("qk_nope_head_dim", limits::kHeadWidth) + latent.rotated_width,
          .latent = latent};
}

void refuse_sliding_window(const Config& config, int context_length) {
  constexpr std::string_view kReason = "sliding-window attention is not supported";
  const bool used = config.flag("use_sliding_window", config.has("sliding_window"));
  if (used && config.integer("sliding_window", {0, std::numeric_limits<int>::max()}, 0) < context_length) {
    config.refuse(config.has("sliding_window") ? "sliding_window" : "use_sliding_window", kReason);
  }
  const auto is_full = [](const std::string& type) { return type == "full_attention"; };
  if (!used && !std::ranges::all_of(config.texts("layer_types"), is_full)) {
    config.refuse("layer_types", "only full_attention is supported");
  }
}

}  // namespace

Decoder read_decoder(const Config& config, const Defaults& defaults) {
  Decoder decoder{
      .vocabulary = config.integer("vocab_size", limits::kVocabulary),
      .width = config.integer("hidden_size", limits::kWidth),
      .layers = config.integer("num_hidden_layers", limits::kLayers),
      .prediction_layers = config.integer("num_nextn_predict_layers", limits::kLayerIndex, 0),
      .norm_epsilon = static_cast<float>(config.positive("rms_norm_eps", defaults.norm_epsilon)),
      .ffn_width = config.integer("intermediate_size", limits::kWidth),
      .tied_embeddings = config.flag("tie_word_embeddings", defaults.tied_embeddings),
  };
  config.choice("hidden_act", {"silu", "swish"});

  AttentionSpec& attention = decoder.attention;
  attention = defaults.latent_attention ? read_latent_attention(config)
                                        : read_grouped_attention(config, defaults, decoder.width);
  const RopeSettings rope = read_rope(
      config, defaults.rope, attention.latent ? attention.latent->rotated_width : attention.head_width,
      config.integer("max_position_embeddings", limits::kContext, defaults.context_length));
  decoder.rope = rope.rope;
  decoder.context_length = rope.context_length;
  attention.scale =
      static_cast<float>((attention.latent ? rope.softmax_scale : 1) / std::sqrt(attention.head_width));
  refuse_sliding_window(config, decoder.context_length);
  return decoder;
}

void read_attention_bias(const Config& config, Decoder& decoder) {
  decoder.attention.input_bias = decoder.attention.output_bias = config.flag("attention_bias", false);
}

LayerFilter after_dense_layers(const Config& config, int fallback) {
  if (config.integer("moe_layer_freq", limits::kLayers, 1) != 1)
    config.refuse("moe_layer_freq", "only 1 is supported");
  const int first = config.integer("first_k_dense_replace", limits::kLayerIndex, fallback);
  return [first](int layer) { return layer >= first; };
}

LayerFilter at_sparse_steps(const Config& config) {
  const int step = config.integer("decoder_sparse_step", limits::kLayers, 1);
  const std::vector<int> listed = config.integers("mlp_only_layers", limits::kLayerIndex);
  return [step, dense = std::set(listed.begin(), listed.end())](int layer) {
    return (layer + 1) % step == 0 && !dense.contains(layer);
  };
}

ExpertsSpec read_experts(const Config& config, const Decoder& decoder, std::string_view width_key,
                         const LayerFilter& has_experts) {
  ExpertsSpec spec{.count = config.integer("num_experts", limits::kExperts),
                   .width = config.integer(width_key, limits::kWidth)};
  spec.per_token =
      config.integer("num_experts_per_tok", {1, config.usable() ? spec.count : limits::kExperts.most});
  for (int layer = 0; layer < decoder.layers; ++layer) {
    if (has_experts(layer)) spec.layers.insert(layer);
  }
  if (std::ssize(spec.layers) * spec.count > limits::kExpertsInAllLayers) {
    config.reject("num_experts", fmt::format("the {} layers may have only {} experts in all",
                                             spec.layers.size(), limits::kExpertsInAllLayers));
  }
  return spec;
}

op::Routing::Groups read_groups(const Config& config, const ExpertsSpec& experts, int scored) {
  const int count = config.integer("n_group", limits::kExperts, 1);
  const int chosen = config.integer("topk_group", {1, count}, count);
  if (chosen == count || !config.usable()) return {};
  if (experts.count % count != 0 || experts.count / count < scored) {
    config.reject("n_group", fmt::format("it must divide the {} experts into groups of at least {}",
                                         experts.count, scored));
  } else if (experts.count / count * chosen < experts.per_token) {
    config.reject("topk_group",
                  fmt::format("those groups have fewer than a token's {} experts", experts.per_token));
  }
  return {count, chosen, scored};
}

ExpertsSpec read_bias_balanced_experts(const Config& config, const Decoder& decoder, int dense_layers,
                                       double routed_scale) {
  config.choice("scoring_func", {"sigmoid"});
  config.choice("topk_method", {"noaux_tc"});
  ExpertsSpec spec =
      read_experts(config, decoder, "moe_intermediate_size", after_dense_layers(config, dense_layers));
  spec.routing = {.scoring = op::Routing::Scoring::sigmoid,
                  .groups = read_groups(config, spec, 2),
                  .normalize = config.flag("norm_topk_prob", true),
                  .scale = static_cast<float>(config.positive("routed_scaling_factor", routed_scale))};
  spec.choice_bias = true;
  spec.shared_width = spec.width * config.integer("n_shared_experts", limits::kSharedExperts, 1);
  return spec;
}

}  // namespace ballast
