#include "models/decoder_config.h"
#include "models/registry.h"

namespace ballast::families {

Decoder olmoe(const Config& config) {
  Decoder decoder = read_decoder(config, {.context_length = 4096, .norm_epsilon = 1e-5});
  read_attention_bias(config, decoder);
  decoder.attention.qk_norm = AttentionSpec::QkNorm::whole;
  if (config.has("clip_qkv")) decoder.attention.clip = static_cast<float>(config.positive("clip_qkv"));
  decoder.experts = read_experts(config, decoder, "intermediate_size", every_layer);
  decoder.experts.routing.normalize = config.flag("norm_topk_prob", false);
  return decoder;
}

}  // namespace ballast::families
