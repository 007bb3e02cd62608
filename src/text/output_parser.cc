#include "text/output_parser.h"

#include <array>

namespace ballast {

OutputParser::OutputParser(const Options& options)
    : state_(options.reasoning == Reasoning::none       ? State::content
             : options.reasoning == Reasoning::possible ? State::opening
                                                        : State::reasoning),
      markers_(kOpeners),
      calls_(options.calls),
      has_markers_(state_ == State::reasoning) {
  if (const CallFormat* const format = options.calls.format)
    markers_ = {trimmed(format->open), format->other_open, format->first, format->last};
  markers_.insert(markers_.end(), options.wrappers.begin(), options.wrappers.end());
}

void OutputParser::add(std::string_view text, ReplyDelta& delta) {
  if (state_ == State::content && markers_.size() == kOpeners && !has_markers_) {
    content_.flush(delta.content);
    content_ = {};
    delta.content += text;
    return;
  }
  scanner_.add(text);
  while (!is_satisfied() && !scanner_.rest().empty() && read(delta)) continue;
}

void OutputParser::finish(ReplyDelta& delta) {
  scanner_.close();
  while (!is_satisfied() && !scanner_.rest().empty() && read(delta)) continue;
  add_content(calls_.take_leftover(), delta);
  if (!has_markers_) content_.flush(delta.content);
}

bool OutputParser::read(ReplyDelta& delta) {
  switch (state_) {
    case State::opening: {
      add_content(scanner_.take_space(), delta);
      const Scanner::Match found = scanner_.take_marker(kThinkOpen);
      if (found == Scanner::Match::perhaps) return false;
      has_markers_ = found == Scanner::Match::yes;
      state_ = has_markers_ ? State::reasoning : State::content;
      return true;
    }
    case State::reasoning: {
      const auto [text, end] = scanner_.take_until(std::array{kThinkClose});
      reasoning_.add(text, true, delta.reasoning);
      if (end) state_ = State::content;
      return end.has_value();
    }
    case State::content: {
      const auto [text, marker] = scanner_.take_until(markers_);
      add_content(text, delta);
      has_markers_ |= marker.has_value();
      if (marker && *marker < kOpeners) {
        calls_.open(markers_[*marker]);
        state_ = State::call;
      }
      return marker.has_value();
    }
    case State::call:
      if (!calls_.read(scanner_, delta.calls)) return false;
      add_content(calls_.take_leftover(), delta);
      state_ = State::content;
      return true;
  }
  return false;
}

}  // namespace ballast
