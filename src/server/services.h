#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "cluster/generator.h"

namespace prometheus {
struct MetricFamily;
}

// What the HTTP routes need from the rest of the front end. Every method may be called from any thread and
// returns quickly. Callbacks come on another thread, and must not block.
namespace ballast {

class BalancerControl {
 public:
  // `error` is empty on success.
  using Done = std::function<void(const nlohmann::json& result, const std::string& error)>;

  virtual ~BalancerControl() = default;

  virtual nlohmann::json status() const = 0;
  virtual nlohmann::json loads() const = 0;
  virtual void add_metrics(std::vector<prometheus::MetricFamily>& families) const = 0;
  // Throws Error, without calling `done`, if the request's body is invalid.
  virtual void rebalance(const nlohmann::json& body, Done done) = 0;
};

}  // namespace ballast
