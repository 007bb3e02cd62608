#include "text/output_format.h"

#include <algorithm>

namespace ballast {
namespace {

using enum CallFormat::Syntax;

constexpr std::string_view kDeepSeekFirst = "<｜tool▁calls▁begin｜>";
constexpr std::string_view kDeepSeekLast = "<｜tool▁calls▁end｜>";

const std::vector<CallFormat> kFormats{
    {.names = {"glm", "glm45", "glm47"},
     .signatures = {"<tool_call>", kKeyOpen},
     .syntax = tagged,
     .open = "<tool_call>",
     .close = "</tool_call>"},
    {.names = {"ernie", "ernie45", "ernie-x1"},
     .signatures = {"<tool_call>", "<response>"},
     .open = "<tool_call>\n",
     .close = "\n</tool_call>",
     .wrappers = {"<response>", "</response>"}},
    {.names = {"hermes", "qwen", "qwen3", "qwen25"},
     .signatures = {"<tool_call>"},
     .open = "<tool_call>\n",
     .close = "\n</tool_call>"},
    {.names = {"deepseek_v3"},
     .signatures = {kDeepSeekFirst, "```json"},
     .syntax = named,
     .open = "<｜tool▁call▁begin｜>function<｜tool▁sep｜>",
     .name_end = "\n```json\n",
     .close = "\n```<｜tool▁call▁end｜>",
     .first = kDeepSeekFirst,
     .last = kDeepSeekLast},
    {.names = {"deepseek_v31"},
     .signatures = {kDeepSeekFirst},
     .syntax = named,
     .open = "<｜tool▁call▁begin｜>",
     .name_end = "<｜tool▁sep｜>",
     .close = "<｜tool▁call▁end｜>",
     .first = kDeepSeekFirst,
     .last = kDeepSeekLast},
    // Mistral's templates refuse an id that is not nine letters and digits.
    {.names = {"mistral_v11"},
     .signatures = {"[TOOL_CALLS]", "[ARGS]"},
     .syntax = named,
     .open = "[TOOL_CALLS]",
     .name_end = "[ARGS]",
     .id_prefix = ""},
    {.names = {"mistral"},
     .signatures = {"[TOOL_CALLS]"},
     .syntax = list,
     .open = "[TOOL_CALLS] ",
     .id_prefix = ""},
    {.names = {"granite"},
     .signatures = {"<|tool_call|>"},
     .syntax = list,
     .open = "<|tool_call|>",
     .other_open = "<tool_call>"},
};

}  // namespace

std::span<const CallFormat> call_formats() { return kFormats; }

const CallFormat* find_call_format(std::string_view name) {
  const auto found = std::ranges::find_if(
      kFormats, [&](const CallFormat& format) { return std::ranges::count(format.names, name) != 0; });
  return found == kFormats.end() ? nullptr : &*found;
}

OutputFormat OutputFormat::of_template(std::string_view source) {
  const auto has = [&](std::string_view text) { return source.find(text) != std::string_view::npos; };
  const auto found = std::ranges::find_if(
      kFormats, [&](const CallFormat& format) { return std::ranges::all_of(format.signatures, has); });
  // This one has Hermes's markers around something else.
  const bool is_unknown = found == kFormats.end() || has("<function=");
  return {is_unknown ? nullptr : &*found, has(kThinkOpen) || has(kThinkClose)};
}

const CallFormat& OutputFormat::forced_calls() const {
  return calls->syntax == tagged ? *find_call_format("hermes") : *calls;
}

std::vector<std::string_view> OutputFormat::markers() const {
  std::vector<std::string_view> texts;
  if (reasons) texts = {kThinkOpen, kThinkClose};
  if (calls == nullptr) return texts;
  texts.insert(texts.end(),
               {calls->open, calls->other_open, calls->name_end, calls->close, calls->first, calls->last});
  texts.insert(texts.end(), calls->wrappers.begin(), calls->wrappers.end());
  if (calls->syntax == tagged) texts.insert(texts.end(), {kKeyOpen, kKeyClose, kValueOpen, kValueClose});
  return texts;
}

}  // namespace ballast
