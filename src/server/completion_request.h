#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/served_model.h"

namespace ballast {

enum class Endpoint { chat, text };

// How generated tokens are to become a reply.
struct ReplyOptions {
  Endpoint endpoint = Endpoint::chat;
  bool stream = false;
  bool include_usage = false;
  bool logprobs = false;
  bool tokens_as_ids = false;
  bool skip_special_tokens = true;
  std::vector<std::string> stop;
};

struct CompletionRequest {
  std::vector<Generation> choices;  // `n` for the first prompt, then `n` for the next
  size_t prompt_tokens = 0;
  ReplyOptions reply;
  std::optional<RankId> rank;
};

// Validates and tokenizes, or throws Error. It may call Python, so it must not run on the I/O thread.
CompletionRequest read_completion_request(Endpoint endpoint, std::string_view body, const ServedModel& model);

}  // namespace ballast
