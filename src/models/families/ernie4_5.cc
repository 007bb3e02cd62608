#include "models/decoder_config.h"
#include "models/registry.h"

namespace ballast::families {
namespace {

Decoder read_ernie(const Config& config, std::optional<int> head_width) {
  Decoder decoder = read_decoder(config, {.context_length = 131072,
                                          .norm_epsilon = 1e-5,
                                          .rope = {.theta = 500000, .interleaved = true},
                                          .head_width = head_width,
                                          .tied_embeddings = true});
  decoder.attention.input_bias = decoder.attention.output_bias = decoder.ffn_bias =
      config.flag("use_bias", false);
  if (!config.flag("use_rmsnorm", true)) config.refuse("use_rmsnorm", "only RMS norms are supported");
  return decoder;
}

}  // namespace

Decoder ernie4_5(const Config& config) { return read_ernie(config, 128); }

Decoder ernie4_5_moe(const Config& config) {
  Decoder decoder = read_ernie(config, std::nullopt);
  decoder.head_bias = decoder.ffn_bias;

  const int first = config.integer("moe_layer_start_index", limits::kLayerIndex, 1);
  const int last = config.integer("moe_layer_end_index", {-1, limits::kLayers.most}, -1);
  const int interval = config.integer("moe_layer_interval", limits::kLayers, 1);
  ExpertsSpec& experts = decoder.experts;
  experts = read_experts(config, decoder, "moe_intermediate_size", [&](int layer) {
    return layer >= first && (last == -1 || layer <= last) && (layer + 1) % interval == 0;
  });
  experts.shared_width = experts.width * config.integer("moe_num_shared_experts", limits::kSharedExperts, 2);
  experts.routing.least_sum = static_cast<float>(config.not_negative("moe_norm_min", 1e-12));
  experts.choice_bias = config.flag("moe_use_aux_free", true);
  config.choice("moe_gate_act", {"softmax"});
  return decoder;
}

}  // namespace ballast::families
