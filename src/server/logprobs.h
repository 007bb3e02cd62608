#pragma once

#include <string>

#include "server/completion_request.h"
#include "text/vocabulary.h"

namespace ballast {

// Collects one choice's `logprobs` object, already as JSON text, so that a long reply is never built at once.
class LogprobsWriter {
 public:
  LogprobsWriter(const Vocabulary& vocabulary, const ReplyOptions& options)
      : vocabulary_(vocabulary), options_(options) {}

  // `text_offset` counts the characters that came before the token.
  void add(const Generated& generated, size_t text_offset);

  // Nothing predicts that one.
  void add_first_of_prompt(Token token);

  // The tokens added since the last call.
  std::string take();

 private:
  std::string label(Token token) const;
  std::string chat_fields(const TokenLogprob& entry) const;
  void add_for_chat(const Generated& generated);
  void add_for_text(const Generated& generated, size_t text_offset);

  const Vocabulary& vocabulary_;
  const ReplyOptions& options_;
  // Each is the inside of a JSON list. Chat has only the first.
  std::string tokens_;
  std::string logprobs_;
  std::string alternatives_;
  std::string offsets_;
};

}  // namespace ballast
