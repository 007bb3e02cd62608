#include "models/decoder_config.h"
#include "models/registry.h"

namespace ballast::families {

Decoder qwen2_moe(const Config& config) {
  Decoder decoder = read_decoder(config, {.context_length = 32768});
  decoder.attention.input_bias = config.flag("qkv_bias", true);
  decoder.experts = read_experts(config, decoder, "moe_intermediate_size", at_sparse_steps(config));
  decoder.experts.routing.normalize = config.flag("norm_topk_prob", false);
  decoder.experts.shared_width = config.integer("shared_expert_intermediate_size", limits::kWidth);
  decoder.experts.shared_gate = true;
  return decoder;
}

}  // namespace ballast::families
