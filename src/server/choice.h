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
  Choice(size_t index, const Vocabulary& vocabulary, const ReplyOptions& options);

  void add(const Generated& generated);
  bool is_finished() const { return finish_reason_ != nullptr; }

  // The entry, as JSON, for what was added since the last call. A stream has no use for one without news.
  bool has_news() const { return !text_.empty() || options_.logprobs || is_finished(); }
  std::string take();

  // The entry with which a streamed chat opens.
  std::string role_entry() const;

 private:
  size_t index_;
  const ReplyOptions& options_;
  Detokenizer detokenizer_;
  StopStrings stop_strings_;
  LogprobsWriter logprobs_;
  std::string text_;
  size_t characters_ = 0;
  const char* finish_reason_ = nullptr;  // as JSON
};

}  // namespace ballast
