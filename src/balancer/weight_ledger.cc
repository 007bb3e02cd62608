#include "balancer/weight_ledger.h"

#include <fmt/format.h>

namespace ballast {
namespace {

constexpr std::string_view kCause = "the checkpoint has changed, or differs between hosts";

}  // namespace

std::string WeightLedger::check_dense(uint64_t hash, const std::string& host) {
  if (!dense_) dense_ = hash, first_host_ = host;
  return hash == dense_
             ? ""
             : fmt::format("its weights are not those first loaded, on {}: {}", first_host_, kCause);
}

std::string WeightLedger::check(std::span<const ExpertHash> experts, std::span<const LayerId> layers) {
  for (const auto& [layer, expert, hash] : experts) {
    if (experts_.try_emplace({layer, expert}, hash).first->second == hash) continue;
    return fmt::format("expert {} of layer {} is not the one first loaded: {}", index(expert),
                       index(layers[index(layer)]), kCause);
  }
  return "";
}

}  // namespace ballast
