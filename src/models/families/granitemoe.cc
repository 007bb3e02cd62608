#include "models/decoder_config.h"
#include "models/registry.h"

namespace ballast::families {

Decoder granitemoe(const Config& config) {
  Decoder decoder = read_decoder(config, {.context_length = 2048});
  read_attention_bias(config, decoder);
  decoder.attention.scale = static_cast<float>(config.positive("attention_multiplier", 1));
  decoder.embedding_scale = static_cast<float>(config.positive("embedding_multiplier", 1));
  decoder.residual_scale = static_cast<float>(config.positive("residual_multiplier", 1));
  decoder.logit_scale = static_cast<float>(1 / config.positive("logits_scaling", 1));
  // Its softmax over the chosen logits equals a softmax over all of them, normalized over the chosen.
  decoder.experts = read_experts(config, decoder, "intermediate_size", every_layer);
  return decoder;
}

}  // namespace ballast::families
