#pragma once

#include <memory>

#include "server/completion_request.h"
#include "server/http.h"

namespace ballast {

// From any thread: generates the request's choices and replies with them. Generations that are still running
// when the reply is over, for whatever reason, are cancelled.
void start_completion(CompletionRequest request, const ServedModel& model,
                      const std::shared_ptr<Responder>& responder);

}  // namespace ballast
