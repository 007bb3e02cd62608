#pragma once

#include <map>
#include <optional>
#include <span>

#include "cluster/messages.h"

namespace ballast {

// Remembers the hashes of the weights as they were first loaded. Whatever is read later, by any rank, must
// match them. Both calls return the fault, or "".
class WeightLedger {
 public:
  std::string check_dense(uint64_t hash, const std::string& host);
  std::string check(std::span<const ExpertHash> experts, std::span<const LayerId> layers);

 private:
  std::optional<uint64_t> dense_;
  std::string first_host_;
  std::map<std::pair<ExpertLayerId, ExpertId>, uint64_t> experts_;
};

}  // namespace ballast
