#include "server/health.h"

#include <array>
#include <nlohmann/json.hpp>

namespace ballast {

nlohmann::json describe_health(const ClusterStatus& cluster) {
  using nlohmann::json;
  constexpr std::array kStates{"loading", "ready", "silent", "lost", "restarting"};
  json health{{"status", cluster.ready() ? "ok" : "unavailable"}, {"ranks", json::array()}};
  for (const RankStatus& rank : cluster.ranks) {
    health["ranks"].push_back({{"rank", index(rank.rank)},
                               {"host", rank.host},
                               {"pid", rank.pid},
                               {"state", kStates[index(rank.state)]}});
  }
  for (const auto& [name, reason] : cluster.absent_hosts)
    health["absent_hosts"].push_back({{"host", name}, {"reason", reason}});
  if (!cluster.trouble.empty()) health["reason"] = cluster.trouble;
  if (!cluster.last_loss.empty()) health["last_loss"] = cluster.last_loss;
  return health;
}

}  // namespace ballast
