#include "models/decoder_config.h"
#include "models/registry.h"

namespace ballast::families {

Decoder qwen3_moe(const Config& config) {
  Decoder decoder = read_decoder(config, {.context_length = 32768});
  read_attention_bias(config, decoder);
  decoder.attention.qk_norm = AttentionSpec::QkNorm::per_head;
  decoder.experts = read_experts(config, decoder, "moe_intermediate_size", at_sparse_steps(config));
  decoder.experts.routing.normalize = config.flag("norm_topk_prob", false);
  return decoder;
}

}  // namespace ballast::families
