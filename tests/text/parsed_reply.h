#pragma once

#include <functional>

#include "text/output_parser.h"

namespace ballast {

// "reasoning|content|name arguments|name arguments", from text that is cut between characters wherever
// `cuts_at` says. The tool `f` has the string parameter `text`.
inline std::string parse_reply(const CallFormat& format, OutputParser::Reasoning reasoning,
                               std::string_view text, const std::function<bool(size_t)>& cuts_at) {
  const TextParameters parameters{{"f", {{"text", TextKind::always}, {"zip", TextKind::unless_null}}}};
  OutputParser parser({reasoning, format.wrappers, {&format, &parameters}});
  ReplyDelta whole;
  const auto join = [&](const ReplyDelta& delta) {
    whole.reasoning += delta.reasoning;
    whole.content += delta.content;
    for (const CallDelta& call : delta.calls) {
      if (!call.name.empty()) whole.calls.push_back({call.index, call.name});
      whole.calls.at(call.index).arguments += call.arguments;
    }
  };
  for (size_t start = 0, at = 0; at <= text.size(); ++at) {
    if (at < text.size() && ((text[at] & 0xc0) == 0x80 || !cuts_at(at))) continue;
    ReplyDelta delta;
    parser.add(text.substr(start, at - start), delta);
    if (at == text.size()) parser.finish(delta);
    join(delta);
    start = at;
  }
  std::string parts = whole.reasoning + "|" + whole.content;
  for (const CallDelta& call : whole.calls) parts += "|" + call.name + " " + call.arguments;
  return parts;
}

}  // namespace ballast
