#include "models/decoder_config.h"
#include "models/registry.h"

namespace ballast::families {

Decoder deepseek_v2(const Config& config) {
  Decoder decoder =
      read_decoder(config, {.context_length = 2048, .rope = {.interleaved = true}, .latent_attention = true});
  read_attention_bias(config, decoder);
  decoder.ffn_bias = config.flag("mlp_bias", false);

  ExpertsSpec& experts = decoder.experts;
  experts = read_experts(config, decoder, "moe_intermediate_size", after_dense_layers(config, 0));
  experts.shared_width = experts.width * config.integer("n_shared_experts", limits::kSharedExperts, 2);
  experts.routing.normalize = false;
  experts.routing.scale = static_cast<float>(config.positive("routed_scaling_factor", 1));
  config.choice("scoring_func", {"softmax"});
  if (config.choice("topk_method", {"greedy", "group_limited_greedy"}) != "greedy") {
    experts.routing.groups = read_groups(config, experts, 1);
  }
  // transformers ignores this key and DeepSeek's own code does not, so there is no one right answer.
  if (config.flag("norm_topk_prob", false)) config.refuse("norm_topk_prob", "only false is supported");
  return decoder;
}

}  // namespace ballast::families
