#pragma once

#include <cstdint>
#include <limits>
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

// Changes to the logits before a token is drawn.
struct Shaping {
  struct Bias {
    Token token = 0;
    float added = 0;
  };

  float presence_penalty = 0;
  float frequency_penalty = 0;
  float repetition_penalty = 1;
  std::vector<Bias> bias;
  int min_tokens = 0;

  bool penalizes() const {
    return presence_penalty != 0 || frequency_penalty != 0 || repetition_penalty != 1;
  }
};

// Bit t % 32 of word t / 32 allows token t.
using TokenMask = std::vector<uint32_t>;

// The sender has checked that the prompt is not empty, that its tokens and those of the bias are in the
// vocabulary, and that prompt and max_tokens together fit the model length.
struct Generation {
  static constexpr int kNoScores = std::numeric_limits<int>::max();

  std::vector<Token> prompt;
  int max_tokens = 1;  // at least 1
  Sampling sampling;
  std::vector<Token> end_tokens;
  int top_logprobs = -1;   // -1 asks for no logprobs at all, 0 for the chosen token's alone
  std::string cache_salt;  // only requests with the same salt share cached prefixes
  Shaping shaping;
  int first_scored = kNoScores;  // the prompt's tokens from here on, at least 1, get logprobs too
  int made = 0;                  // the prompt ends in this many tokens that were generated before a restart
  bool constrained = false;      // each token needs a mask of its own
  TokenMask mask;                // for the next token; empty until it has come
};

struct TokenLogprob {
  Token token = 0;
  float logprob = 0;  // of the model's own distribution, before shaping, temperature and filters
};

enum class Finish : uint8_t { none, end_token, length, error };

// One generated token, or one scored token of the prompt. The last has a `finish`; with Finish::error there
// is no token.
struct Generated {
  TokenLogprob chosen;
  std::vector<TokenLogprob> top;  // likeliest first
  Finish finish = Finish::none;
  std::string error;
  bool worth_retrying = false;  // the error was none of the request's making
  bool in_prompt = false;
  // How the rank first admitted the request.
  int cached_tokens = 0;
  float queued_seconds = 0;
};

}  // namespace ballast
