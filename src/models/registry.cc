#include "models/registry.h"

#include <fmt/ranges.h>

#include <map>
#include <ranges>

namespace ballast {

std::optional<Decoder> read_family(const Config& config) {
  static const std::map<std::string_view, Decoder (*)(const Config&)> kFamilies{
      {"deepseek_v2", families::deepseek_v2},
      {"deepseek_v3", families::deepseek_v3},
      {"ernie4_5", families::ernie4_5},
      {"ernie4_5_moe", families::ernie4_5_moe},
      {"glm4_moe", families::glm4_moe},
      {"granitemoe", families::granitemoe},
      {"llama", families::llama},
      {"mixtral", families::mixtral},
      {"olmoe", families::olmoe},
      {"qwen2_moe", families::qwen2_moe},
      {"qwen3", families::qwen3},
      {"qwen3_moe", families::qwen3_moe},
  };
  const auto family = kFamilies.find(config.text("model_type", ""));
  if (family == kFamilies.end()) {
    config.reject("model_type",
                  fmt::format("only {} are supported", fmt::join(std::views::keys(kFamilies), ", ")));
    return std::nullopt;
  }
  Decoder decoder = family->second(config);
  return config.usable() ? std::optional(std::move(decoder)) : std::nullopt;
}

}  // namespace ballast
