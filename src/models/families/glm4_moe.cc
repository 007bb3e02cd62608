#include "models/decoder_config.h"
#include "models/registry.h"

namespace ballast::families {

Decoder glm4_moe(const Config& config) {
  Decoder decoder =
      read_decoder(config, {.context_length = 131072, .norm_epsilon = 1e-5, .rope = {.fraction = 0.5}});
  decoder.attention.input_bias = config.flag("attention_bias", false);
  if (config.flag("use_qk_norm", false)) decoder.attention.qk_norm = AttentionSpec::QkNorm::per_head;
  decoder.experts = read_bias_balanced_experts(config, decoder, /*dense_layers=*/1, /*routed_scale=*/1);
  return decoder;
}

}  // namespace ballast::families
