#include "models/registry.h"

#include <fmt/ranges.h>

#include <map>
#include <ranges>

namespace ballast {

std::optional<Decoder> read_family(const Config& config) {
#define BALLAST_ENTRY(name) {#name, families::name},
  static const std::map<std::string_view, Decoder (*)(const Config&)> kFamilies{
      BALLAST_FAMILIES(BALLAST_ENTRY)};
#undef BALLAST_ENTRY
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
