#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/ids.h"

// A request and its results, in tokens: what the front end and a rank say to each other about it.
namespace ballast {

struct Sampling {
  float temperature = 1;  // 0 is greedy
  int top_k = 0;          // 0 keeps all
  float top_p = 1;
  float min_p = 0;
  uint64_t seed = 0;
};

// The sender has checked that the prompt is not empty, that its tokens are in the vocabulary, and that
// prompt and max_tokens together fit the model length.
struct Generation {
  std::vector<Token> prompt;
  int max_tokens = 1;  // at least 1
  Sampling sampling;
  std::vector<Token> end_tokens;
  int top_logprobs = -1;   // -1 asks for no logprobs at all, 0 for the chosen token's alone
  std::string cache_salt;  // only requests with the same salt share cached prefixes
};

struct TokenLogprob {
  Token token = 0;
  float logprob = 0;  // of the model's own distribution, before temperature and filters
};

enum class Finish : uint8_t { none, end_token, length, error };

// One generated token. The last one has a `finish`; with Finish::error there is no token.
struct Generated {
  TokenLogprob chosen;
  std::vector<TokenLogprob> top;  // likeliest first
  Finish finish = Finish::none;
  std::string error;
  bool worth_retrying = false;  // the error was none of the request's making
};

}  // namespace ballast
