#include "models/decoder_config.h"
#include "models/registry.h"

namespace ballast::families {

Decoder llama(const Config& config) {
  Decoder decoder = read_decoder(config, {.context_length = 2048});
  read_attention_bias(config, decoder);
  decoder.ffn_bias = config.flag("mlp_bias", false);
  return decoder;
}

}  // namespace ballast::families
