#include "server/request_metrics.h"

namespace ballast {
namespace {

using prometheus::Registry;

prometheus::Family<prometheus::Counter>& counters(Registry& registry, const std::string& name,
                                                  const char* help) {
  return prometheus::BuildCounter().Name("ballast_" + name).Help(help).Register(registry);
}

// The buckets go 1, 2, 5, 10 times `least` and so on.
prometheus::Histogram& histogram(Registry& registry, const std::string& name, const char* help,
                                 double least) {
  prometheus::Histogram::BucketBoundaries bounds;
  for (int decade = 1; decade <= 100'000; decade *= 10) {
    for (const int multiple : {1, 2, 5}) bounds.push_back(multiple * decade / (1 / least));
  }
  return prometheus::BuildHistogram().Name("ballast_" + name).Help(help).Register(registry).Add({}, bounds);
}

}  // namespace

RequestMetrics::RequestMetrics()
    : outcomes_(
          counters(registry_, "requests_total", "Choices that have ended, and requests that never began")),
      prompt_tokens(counters(registry_, "prompt_tokens_total", "Prompt tokens, cached or not").Add({})),
      cached_tokens(
          counters(registry_, "cached_prompt_tokens_total", "Prompt tokens found in the cache").Add({})),
      generated_tokens(counters(registry_, "generation_tokens_total", "Generated tokens").Add({})),
      queue_seconds(
          histogram(registry_, "request_queue_seconds", "From reaching a rank to its first step", 1e-3)),
      first_token_seconds(
          histogram(registry_, "time_to_first_token_seconds", "From a request's last byte", 1e-3)),
      inter_token_seconds(
          histogram(registry_, "inter_token_seconds", "Between two tokens of a choice", 1e-3)),
      request_seconds(
          histogram(registry_, "request_seconds", "From a request's last byte to a choice's end", 1e-2)),
      prompt_length(histogram(registry_, "request_prompt_tokens", "Of each choice", 1)),
      reply_length(histogram(registry_, "request_generation_tokens", "Of each choice", 1)) {
  for (const char* outcome : {"stop", "length", "tool_calls", "cancelled", "failed", "refused", "overloaded"})
    outcomes_.Add({{"outcome", outcome}});
}

void RequestMetrics::count_outcome(std::string_view outcome) {
  outcomes_.Add({{"outcome", std::string(outcome)}}).Increment();
}

}  // namespace ballast
