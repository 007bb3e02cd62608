#pragma once

#include <optional>

#include "checkpoint/config.h"
#include "models/decoder.h"

namespace ballast {

// Reads a config in the way of its `model_type`. Empty if its faults leave the model's shapes unknown.
std::optional<Decoder> read_family(const Config& config);

// One for each model_type, in families/.
namespace families {
Decoder deepseek_v2(const Config& config);
Decoder deepseek_v3(const Config& config);
Decoder ernie4_5(const Config& config);
Decoder ernie4_5_moe(const Config& config);
Decoder glm4_moe(const Config& config);
Decoder granitemoe(const Config& config);
Decoder llama(const Config& config);
Decoder mixtral(const Config& config);
Decoder olmoe(const Config& config);
Decoder qwen2_moe(const Config& config);
Decoder qwen3(const Config& config);
Decoder qwen3_moe(const Config& config);
}  // namespace families

}  // namespace ballast
