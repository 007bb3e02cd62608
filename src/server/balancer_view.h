#pragma once

#include "balancer/balancer.h"
#include "server/services.h"

namespace ballast {

// The balancer in the JSON of the /eplb routes.
class BalancerView final : public BalancerControl {
 public:
  explicit BalancerView(Balancer& balancer) : balancer_(balancer) {}

  nlohmann::json status() const override;
  nlohmann::json loads() const override;
  void add_metrics(std::vector<prometheus::MetricFamily>& families) const override;
  void rebalance(const nlohmann::json& body, Done done) override;

 private:
  Balancer& balancer_;
};

}  // namespace ballast
