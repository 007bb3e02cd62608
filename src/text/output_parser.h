#pragma once

#include "text/call_parser.h"

namespace ballast {

// What is new of a reply.
struct ReplyDelta {
  std::string reasoning;
  std::string content;
  std::vector<CallDelta> calls;

  bool empty() const { return reasoning.empty() && content.empty() && calls.empty(); }
};

// Takes a model's reply apart into reasoning, content and tool calls, as it arrives. The parts do not depend
// on how the text was cut, and a reply without markers passes through unchanged.
class OutputParser {
 public:
  enum class Reasoning { none, possible, begun };
  struct Options {
    Reasoning reasoning = Reasoning::none;
    std::vector<std::string_view> wrappers;  // dropped from the content
    CallParser::Options calls;               // without a format, no calls are looked for
  };

  explicit OutputParser(const Options& options);

  // Both add to `delta`. Each piece is valid UTF-8.
  void add(std::string_view text, ReplyDelta& delta);
  void finish(ReplyDelta& delta);

  bool is_reasoning() const { return state_ == State::reasoning; }
  bool has_only_whole_calls() const { return calls_.are_whole(); }
  // It has the one call that was asked for, and takes no more text.
  bool is_satisfied() const { return calls_.is_satisfied(); }

 private:
  static constexpr size_t kOpeners = 2;  // of calls, with which `markers_` begins
  enum class State { opening, reasoning, content, call };

  // Returns false if it needs more text.
  bool read(ReplyDelta& delta);
  void add_content(std::string_view text, ReplyDelta& delta) {
    content_.add(text, has_markers_, delta.content);
  }

  State state_;
  std::vector<std::string_view> markers_;  // in content
  Scanner scanner_;
  CallParser calls_;
  SpaceTrimmer reasoning_;
  SpaceTrimmer content_;
  bool has_markers_ = false;
};

}  // namespace ballast
