#pragma once

#include <string>

#include "server/completion_request.h"
#include "server/logprobs.h"
#include "text/detokenizer.h"
#include "text/stop_strings.h"

namespace ballast {

// Turns the tokens of one generation into an entry of a reply's `choices`.
class Choice {
 public:
  Choice(size_t index, const Prompt& prompt, const Vocabulary& vocabulary, const ReplyOptions& options);

  void add(const Generated& generated);
  bool is_finished() const { return !finish_reason_.empty(); }
  std::string_view finish_reason() const { return finish_reason_; }
  size_t tokens() const { return tokens_; }
  size_t reasoning_tokens() const { return reasoning_tokens_; }

  // The entry, as JSON, for what was added since the last call. A stream has no use for one without news.
  bool has_news() const { return !news_.empty() || options_.logprobs || is_finished(); }
  std::string take();

  // The entry with which a streamed chat opens.
  std::string role_entry() const;

 private:
  void echo(const Prompt& prompt, const Vocabulary& vocabulary);
  void add_prompt_score(const Generated& scored);
  std::string chat_fields() const;

  size_t index_;
  const ReplyOptions& options_;
  Detokenizer detokenizer_;
  Detokenizer prompt_detokenizer_;
  StopStrings stop_strings_;
  OutputParser parser_;
  LogprobsWriter logprobs_;
  ReplyDelta news_;
  size_t prompt_characters_ = 0;  // of the tokens scored so far
  size_t characters_ = 0;
  size_t tokens_ = 0;
  size_t reasoning_tokens_ = 0;
  std::string_view finish_reason_;
};

}  // namespace ballast
