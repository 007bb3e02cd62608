#pragma once

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

namespace ballast {

// What has become of the requests. Any thread may add to them.
class RequestMetrics {
  prometheus::Registry registry_;
  prometheus::Family<prometheus::Counter>& outcomes_;

 public:
  RequestMetrics();

  // A choice's finish reason, or "cancelled" or "failed"; or, for a request that never began, "refused",
  // "overloaded" or "failed".
  void count_outcome(std::string_view outcome);
  std::vector<prometheus::MetricFamily> collect() const { return registry_.Collect(); }

  prometheus::Counter& prompt_tokens;
  prometheus::Counter& cached_tokens;
  prometheus::Counter& generated_tokens;
  prometheus::Histogram& queue_seconds;
  prometheus::Histogram& first_token_seconds;
  prometheus::Histogram& inter_token_seconds;
  prometheus::Histogram& request_seconds;
  prometheus::Histogram& prompt_length;
  prometheus::Histogram& reply_length;
};

}  // namespace ballast
