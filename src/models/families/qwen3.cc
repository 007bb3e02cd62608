#include "models/decoder_config.h"
#include "models/registry.h"

namespace ballast::families {

Decoder qwen3(const Config& config) {
  Decoder decoder = read_decoder(config, {.context_length = 32768, .head_width = 128});
  read_attention_bias(config, decoder);
  decoder.attention.qk_norm = AttentionSpec::QkNorm::per_head;
  return decoder;
}

}  // namespace ballast::families
