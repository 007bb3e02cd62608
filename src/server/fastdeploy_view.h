#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>

#include "balancer/balancer.h"

namespace ballast {

// The balancer as FastDeploy's three routes show it. Each takes a request's body and returns the reply's,
// or throws Error. FastDeploy's tables have a row for every layer of the model, with experts or without.
class FastDeployView {
 public:
  struct Settings {
    int model_layers = 0;
    size_t most_ips_bytes = 1024;
  };

  FastDeployView(Balancer& balancer, Settings settings) : balancer_(balancer), settings_(settings) {}

  bool is_enabled() const { return balancer_.is_enabled(); }
  nlohmann::json rearrange(const nlohmann::json& body);
  // Of one rank's requests, or of all.
  nlohmann::json token_counts(const nlohmann::json& body, std::optional<RankId> rank);
  nlohmann::json check(const nlohmann::json& body) const;

 private:
  // Shared with the callbacks, which may come after this view is gone.
  struct Progress {
    std::mutex mutex;
    int running = 0;
    std::optional<Clock::time_point> ended;
    std::string error;
    uint64_t swaps = 0;

    const char* state() const;
  };

  void start(RebalanceRequest request);
  void take_over_swaps();
  Counts counts_of(std::optional<RankId> rank) const;

  Balancer& balancer_;
  Settings settings_;
  std::shared_ptr<Progress> progress_ = std::make_shared<Progress>();
  std::mutex mutex_;
  std::map<std::optional<RankId>, Counts> cleared_;   // the counts when they were last cleared
  std::map<std::optional<RankId>, Counts> at_start_;  // of the last rearrangement
  uint64_t swaps_seen_ = 0;
};

inline constexpr const char* kFastDeployTablesFile = "rearrange-experts.json";
nlohmann::json fastdeploy_tables(const BalancerStatus& status, int model_layers);

}  // namespace ballast
