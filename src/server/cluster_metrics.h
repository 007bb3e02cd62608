#pragma once

#include <prometheus/metric_family.h>

#include <vector>

#include "balancer/balancer.h"
#include "cluster/generator.h"

namespace ballast {

using MetricFamilies = std::vector<prometheus::MetricFamily>;

// Series of one rank have the label `rank`.
void add_cluster_metrics(const ClusterStatus& cluster, MetricFamilies& families);
void add_balancer_metrics(const BalancerStatus& balance, MetricFamilies& families);

// Prometheus's text. With a rank, only its series, and for rank 0 those of no rank as well, so that the
// ranks' ports together show everything once.
std::string metrics_text(MetricFamilies families, std::optional<RankId> rank);

}  // namespace ballast
