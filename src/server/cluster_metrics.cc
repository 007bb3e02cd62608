#include "server/cluster_metrics.h"

#include <prometheus/text_serializer.h>

namespace ballast {
namespace {

using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

class Family {
 public:
  // A name that ends in _total is a counter's.
  Family(MetricFamilies& families, const std::string& name, std::string help)
      : family_(families.emplace_back("ballast_" + name, std::move(help),
                                      name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge)) {}

  Family& add(auto value, Labels labels = {}) {
    prometheus::ClientMetric& metric = family_.metric.emplace_back();
    metric.label = std::move(labels);
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
    return *this;
  }

 private:
  prometheus::MetricFamily& family_;
};

}  // namespace

void add_cluster_metrics(const ClusterStatus& cluster, MetricFamilies& families) {
  const auto by_rank = [&](const char* name, const char* help, const auto& value_of) {
    Family family(families, name, help);
    for (const RankStatus& rank : cluster.ranks)
      family.add(value_of(rank), {{"rank", std::to_string(index(rank.rank))}, {"host", rank.host}});
  };
  using Rank = const RankStatus&;
  by_rank("rank_ready", "1 if the rank can serve", [](Rank rank) { return rank.state == RankState::ready; });
  by_rank("rank_expert_tokens_total", "Tokens that the rank's experts computed, once for each expert",
          [](Rank rank) { return rank.effort.expert_rows; });
  by_rank("rank_step_seconds_total", "Time in steps", [](Rank rank) { return rank.effort.step_seconds; });
  by_rank("rank_waiting_seconds_total", "Time in steps spent waiting for other ranks",
          [](Rank rank) { return rank.effort.waiting_seconds; });
  by_rank("rank_balancing_seconds_total", "Time in steps spent on counts, shares and moves",
          [](Rank rank) { return rank.effort.sharing_seconds + rank.effort.moving_seconds; });
  by_rank("requests_running", "Sequences in the rank's batch",
          [](Rank rank) { return rank.occupancy.running; });
  by_rank("requests_waiting", "Sequences in the rank's queue",
          [](Rank rank) { return rank.occupancy.waiting; });
  by_rank("kv_pages_used", "KV pages of running sequences",
          [](Rank rank) { return rank.occupancy.used_pages; });
  by_rank("kv_pages", "KV pages in the pool", [&](Rank) { return cluster.pages; });
  Family(families, "requests_held", "Sequences waiting for the ranks to start").add(cluster.held_requests);
  Family(families, "rank_losses_total", "Times that the ranks had to start again").add(cluster.losses);
  Family(families, "hosts_absent", "Hosts that do not answer").add(cluster.absent_hosts.size());
}

void add_balancer_metrics(const BalancerStatus& balance, MetricFamilies& families) {
  const auto family = [&](const std::string& name, const char* help) { return Family(families, name, help); };
  family("balancedness", "The mean rank's recent load over the heaviest's").add(balance.balancedness);
  family("placement_epoch", "Changes of placement").add(balance.epoch);
  family("placement_pinned", "1 if automatic balancing is suspended").add(balance.layout.pinned);
  family("rebalancing", "1 while experts move").add(balance.phase != BalancerStatus::Phase::idle);
  const RebalanceTotals& totals = balance.totals;
  family("rebalances_total", "Rebalances that have ended")
      .add(totals.succeeded, {{"result", "succeeded"}})
      .add(totals.failed, {{"result", "failed"}});
  family("rebalance_experts_total", "Experts moved").add(totals.moved);
  family("rebalance_bytes_total", "Bytes read for moves").add(totals.bytes);
  family("rebalance_seconds_total", "Time for which rebalances were under way").add(totals.seconds);
  if (balance.history.empty()) return;
  const RebalanceResult& last = balance.history.back();
  family("last_rebalance_succeeded", "1 if it did").add(last.error.empty());
  family("last_rebalance_bytes", "Bytes that it read").add(last.bytes);
  family("last_rebalance_seconds", "Time that it took").add(last.seconds);
  family("last_rebalance_switch_seconds", "The longest that it held up a step").add(last.switch_seconds);
  family("last_rebalance_timestamp_seconds", "When it ended").add(last.ended_at);
}

std::string metrics_text(MetricFamilies families, std::optional<RankId> rank) {
  for (prometheus::MetricFamily& family : families) {
    std::erase_if(family.metric, [&](const prometheus::ClientMetric& metric) {
      const bool has_rank = !metric.label.empty() && metric.label.front().name == "rank";
      return rank && (has_rank ? metric.label.front().value : "0") != std::to_string(index(*rank));
    });
  }
  std::erase_if(families, [](const prometheus::MetricFamily& family) { return family.metric.empty(); });
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace ballast
