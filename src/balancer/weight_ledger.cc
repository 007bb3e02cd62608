#include "balancer/weight_ledger.h"

#include <fmt/format.h>

namespace ballast {
namespace {

constexpr std::string_view kCause = "the checkpoint has changed, or differs between hosts";

}  // namespace

std::string WeightLedger::check_dense(uint64_t hash) {
  if (!dense_) dense_ = hash;
  return hash == dense_ ? "" : fmt::format("its dense weights are not those first loaded: {}", kCause);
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
