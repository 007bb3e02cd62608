#pragma once

#include <memory>

#include "base/clock.h"
#include "server/completion_request.h"
#include "server/http.h"
#include "server/quota.h"
#include "server/request_metrics.h"

namespace ballast {

// What all completions share. It outlasts the I/O threads.
struct CompletionServices {
  RequestMetrics metrics;
  Quota sequences;
  Quota prompt_tokens;
  // Runs a task that may call Python.
  std::function<void(std::function<void()>)> in_background;
};

// From any thread: generates the request's choices and replies with them. Generations that are still running
// when the reply is over, for whatever reason, are cancelled. Throws a 429 if the server is full.
void start_completion(CompletionRequest request, Clock::time_point arrival, const ServedModel& model,
                      CompletionServices& services, const std::shared_ptr<Responder>& responder);

}  // namespace ballast
