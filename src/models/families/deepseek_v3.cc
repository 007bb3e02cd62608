#include "models/decoder_config.h"
#include "models/registry.h"

namespace ballast::families {

Decoder deepseek_v3(const Config& config) {
  Decoder decoder = read_decoder(config, {.context_length = 4096, .latent_attention = true});
  read_attention_bias(config, decoder);
  decoder.rope.interleaved = config.flag("rope_interleave", true);
  decoder.experts = read_bias_balanced_experts(config, decoder, /*dense_layers=*/3, /*routed_scale=*/2.5);
  return decoder;
}

}  // namespace ballast::families
