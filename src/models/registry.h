#pragma once

#include <optional>

#include "checkpoint/config.h"
#include "models/decoder.h"

namespace ballast {

// Reads a config in the way of its `model_type`. Empty if its faults leave the model's shapes unknown.
std::optional<Decoder> read_family(const Config& config);

// Each model_type, which is also the name of its function in families/.
#define BALLAST_FAMILIES(FAMILY) \
  FAMILY(deepseek_v2)            \
  FAMILY(deepseek_v3)            \
  FAMILY(ernie4_5)               \
  FAMILY(ernie4_5_moe)           \
  FAMILY(glm4_moe)               \
  FAMILY(granitemoe)             \
  FAMILY(llama)                  \
  FAMILY(mixtral)                \
  FAMILY(olmoe)                  \
  FAMILY(qwen2_moe)              \
  FAMILY(qwen3)                  \
  FAMILY(qwen3_moe)

namespace families {
#define BALLAST_DECLARE(name) Decoder name(const Config& config);
BALLAST_FAMILIES(BALLAST_DECLARE)
#undef BALLAST_DECLARE
}  // namespace families

}  // namespace ballast
