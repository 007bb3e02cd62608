#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "cluster/generation.h"

// What the HTTP routes need from the rest of the front end. Every method may be called from any thread and
// returns quickly. Callbacks come on another thread, and must not block.
namespace ballast {

struct RankHealth {
  RankId rank;
  std::string host;
  int pid = 0;
  std::string state;  // "ready" when it can serve
};

class Generator {
 public:
  virtual ~Generator() = default;

  // Calls `on_token` in order, up to and including a token with a finish, or until soon after cancel().
  virtual RequestId submit(Generation generation, std::function<void(Generated)> on_token) = 0;
  // Does nothing if the request has ended.
  virtual void cancel(RequestId request) = 0;
  virtual std::vector<RankHealth> health() const = 0;
};

class BalancerControl {
 public:
  // `error` is empty on success.
  using Done = std::function<void(const nlohmann::json& result, const std::string& error)>;

  virtual ~BalancerControl() = default;

  virtual nlohmann::json status() const = 0;
  virtual nlohmann::json loads() const = 0;
  // Throws Error, without calling `done`, if the request's body is invalid.
  virtual void rebalance(const nlohmann::json& body, Done done) = 0;
};

}  // namespace ballast
