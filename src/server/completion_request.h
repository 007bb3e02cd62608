#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/constraints.h"
#include "server/served_model.h"

namespace ballast {

enum class Endpoint { chat, text };

// How generated tokens are to become a reply.
struct ReplyOptions {
  Endpoint endpoint = Endpoint::chat;
  bool stream = false;
  bool include_usage = false;
  bool usage_in_every_chunk = false;
  bool logprobs = false;
  bool tokens_as_ids = false;
  bool skip_special_tokens = true;
  bool echo = false;
  bool only_echo = false;  // `max_tokens` is 0, so the one token that is generated is dropped
  int min_tokens = 0;
  std::vector<std::string> stop;
  OutputParser::Options parsing;
  std::shared_ptr<const TextParameters> text_parameters;  // that `parsing` points to
};

// One prompt, and the text that it came as, if it did.
struct Prompt {
  std::vector<Token> tokens;
  std::optional<std::string> text;
};

struct CompletionRequest {
  std::vector<Prompt> prompts;
  int samples = 1;              // choices for each prompt
  Generation generation;        // of any choice, but for its prompt, length and seed
  std::vector<int> max_tokens;  // by prompt
  std::optional<NamedConstraint> constraint;
  std::vector<std::unique_ptr<Grammar>> grammars;  // by choice, once the constraint is compiled
  ReplyOptions reply;
  std::optional<RankId> rank;

  size_t choices() const { return prompts.size() * samples; }
  size_t most_logprobs() const;
  Generation generation_of(size_t choice) const;
};

// Validates and tokenizes, or throws Error. It may call Python, so it must not run on the I/O thread.
CompletionRequest read_completion_request(Endpoint endpoint, std::string_view body, const ServedModel& model);

// Must follow, for a request that has a constraint. It can take seconds, and throws Error for a bad one.
void compile_constraint(std::string_view body, const ModelText& text, CompletionRequest& request);

}  // namespace ballast
