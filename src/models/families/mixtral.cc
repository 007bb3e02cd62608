#include "models/decoder_config.h"
#include "models/registry.h"

namespace ballast::families {

Decoder mixtral(const Config& config) {
  Decoder decoder =
      read_decoder(config, {.context_length = 131072, .norm_epsilon = 1e-5, .rope = {.theta = 1e6}});
  decoder.experts = read_experts(config, decoder, "intermediate_size", every_layer);
  return decoder;
}

}  // namespace ballast::families
