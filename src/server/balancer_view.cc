#include "server/balancer_view.h"

#include <nlohmann/json.hpp>

#include "placement/files/ballast_json.h"
#include "server/cluster_metrics.h"

namespace ballast {
namespace {

using nlohmann::json;

json describe(const RebalanceResult& result) {
  json fields{{"epoch", result.epoch},
              {"moved", result.moved},
              {"balancedness_before", result.balancedness_before},
              {"balancedness_after", result.balancedness_after},
              {"seconds", result.seconds},
              {"switch_seconds", result.switch_seconds},
              {"bytes", result.bytes},
              {"ended_at", result.ended_at},
              {"automatic", result.automatic}};
  if (!result.error.empty()) fields["error"] = result.error;
  return fields;
}

}  // namespace

json BalancerView::status() const {
  const BalancerStatus status = balancer_.status();
  json history = json::array();
  for (const RebalanceResult& result : status.history) history.push_back(describe(result));
  const ExpertLayout& layout = status.layout;
  using enum BalancerStatus::Phase;
  json fields{{"epoch", status.epoch},
              {"state", status.phase == idle ? "idle" : "moving"},
              {"pinned", layout.pinned},
              {"placement", placement_to_json(layout.placement, layout.topology)},
              {"slots_per_rank", layout.topology.rank_slots},
              {"balancedness", status.balancedness},
              {"history", std::move(history)}};
  if (status.phase != idle)
    fields.update(
        {{"phase", status.phase == staging ? "staging" : "switching"}, {"waiting_for", status.awaited}});
  return fields;
}

json BalancerView::loads() const {
  const BalancerStatus status = balancer_.status();
  return loads_to_json(status.loads.totals, status.layout.topology);
}

void BalancerView::add_metrics(MetricFamilies& families) const {
  add_balancer_metrics(balancer_.status(), families);
}

void BalancerView::rebalance(const json& body, Done done) {
  RebalanceRequest request;
  for (const auto& [key, value] : body.items()) {
    if (key == "placement") {
      request.placement = placement_from_json(value, balancer_.status().layout.topology);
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
