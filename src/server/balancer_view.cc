#include "server/balancer_view.h"

#include <nlohmann/json.hpp>

#include "placement/files/ballast_json.h"

namespace ballast {
namespace {

using nlohmann::json;

json describe(const RebalanceResult& result) {
  json fields{{"epoch", result.epoch},
              {"moved", result.moved},
              {"balancedness_before", result.balancedness_before},
              {"balancedness_after", result.balancedness_after},
              {"seconds", result.seconds},
              {"automatic", result.automatic}};
  if (!result.error.empty()) fields["error"] = result.error;
  return fields;
}

}  // namespace

json BalancerView::status() const {
  const BalancerStatus status = balancer_.status();
  json history = json::array();
  for (const RebalanceResult& result : status.history) history.push_back(describe(result));
  return {{"epoch", status.epoch},
          {"state", status.moving ? "moving" : "idle"},
          {"pinned", status.pinned},
          {"placement", placement_to_json(status.placement, balancer_.topology())},
          {"slots_per_rank", balancer_.topology().rank_slots},
          {"balancedness", status.balancedness},
          {"history", std::move(history)}};
}

json BalancerView::loads() const { return loads_to_json(balancer_.counts(), balancer_.topology()); }

void BalancerView::rebalance(const json& body, Done done) {
  RebalanceRequest request;
  for (const auto& [key, value] : body.items()) {
    if (key == "placement") {
      request.placement = placement_from_json(value, balancer_.topology());
    } else if (key == "dry_run") {
      if (!value.is_boolean()) fail("dry_run must be true or false");
      request.dry_run = value;
    } else {
      fail(R"(unknown field {:.40?}: a rebalance takes "placement" and "dry_run")", key);
    }
  }
  balancer_.rebalance(std::move(request), [done = std::move(done)](const RebalanceResult& result) {
    done(describe(result), result.error);
  });
}

}  // namespace ballast
