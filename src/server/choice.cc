#include "server/choice.h"

#include <fmt/format.h>

#include <utility>

#include "server/fresh_random.h"
#include "server/json_text.h"
#include "text/utf8.h"

namespace ballast {
namespace {

std::string entry(size_t index, std::string_view content, std::string_view logprobs,
                  std::string_view finish_reason) {
  return fmt::format(R"({{"index":{},{},"logprobs":{},"finish_reason":{}}})", index, content, logprobs,
                     finish_reason.empty() ? "null" : json_string(finish_reason));
}

std::string fresh_call_id(const CallFormat& format) {
  constexpr std::string_view kSymbols = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::string id(format.id_prefix);
  for (uint64_t bits = fresh_random_bits(); id.size() < format.id_prefix.size() + 9; bits /= kSymbols.size())
    id += kSymbols[bits % kSymbols.size()];
  return id;
}

std::string call_entry(const CallDelta& call, const ReplyOptions& options) {
  const std::string place = options.stream ? fmt::format(R"("index":{},)", call.index) : "";
  const std::string opening =
      call.name.empty() ? R"("function":{)"
                        : fmt::format(R"("id":"{}","type":"function","function":{{"name":{},)",
                                      fresh_call_id(*options.parsing.calls.format), json_string(call.name));
  return fmt::format(R"({{{}{}"arguments":{}}}}})", place, opening, json_string(call.arguments));
}

}  // namespace

Choice::Choice(size_t index, const Prompt& prompt, const Vocabulary& vocabulary, const ReplyOptions& options)
    : index_(index),
      options_(options),
      detokenizer_(vocabulary, {.skip_special_tokens = options.skip_special_tokens,
                                .continues_text = options.endpoint == Endpoint::text,
                                .keeps_markers = options.parsing.calls.format != nullptr ||
                                                 !options.parsing.wrappers.empty() ||
                                                 options.parsing.reasoning != OutputParser::Reasoning::none}),
      prompt_detokenizer_(vocabulary, {.skip_special_tokens = options.skip_special_tokens && !prompt.text}),
      stop_strings_(options.stop),
      parser_(options.parsing),
      logprobs_(vocabulary, options) {
  if (options.echo) echo(prompt, vocabulary);
}

void Choice::echo(const Prompt& prompt, const Vocabulary& vocabulary) {
  news_.content =
      prompt.text ? *prompt.text : detokenize(vocabulary, prompt.tokens, options_.skip_special_tokens);
  characters_ = count_characters(news_.content);
  if (!options_.logprobs) return;
  logprobs_.add_first_of_prompt(prompt.tokens.front());
  // One that the tokenizer added is not in the text.
  const std::string first = prompt_detokenizer_.add(prompt.tokens.front());
  if (news_.content.starts_with(first)) prompt_characters_ = count_characters(first);
}

void Choice::add_prompt_score(const Generated& scored) {
  logprobs_.add(scored, std::min(prompt_characters_, characters_));
  prompt_characters_ += count_characters(prompt_detokenizer_.add(scored.chosen.token));
}

void Choice::add(const Generated& generated) {
  if (generated.in_prompt) return add_prompt_score(generated);
  if (options_.only_echo) return void(finish_reason_ = "length");
  if (options_.logprobs) logprobs_.add(generated, characters_);
  const bool is_last = generated.finish != Finish::none;
  std::string piece = generated.finish == Finish::end_token ? "" : detokenizer_.add(generated.chosen.token);
  if (is_last) piece += detokenizer_.flush();
  characters_ += count_characters(piece);

  if (std::cmp_greater(++tokens_, options_.min_tokens)) piece = stop_strings_.add(piece);
  if (is_last) piece += stop_strings_.flush();
  const bool was_reasoning = parser_.is_reasoning();
  parser_.add(piece, news_);
  if (was_reasoning || parser_.is_reasoning()) ++reasoning_tokens_;

  const bool has_stopped =
      stop_strings_.matched() || generated.finish == Finish::end_token || parser_.is_satisfied();
  if (!has_stopped && !is_last) return;
  parser_.finish(news_);
  finish_reason_ = !has_stopped ? "length" : parser_.has_only_whole_calls() ? "tool_calls" : "stop";
}

std::string Choice::chat_fields() const {
  const bool is_null = !options_.stream && news_.content.empty() && !news_.calls.empty();
  std::string fields = R"("content":)" + (is_null ? "null" : json_string(news_.content));
  if (!news_.reasoning.empty())
    fields += fmt::format(R"(,"reasoning":{0},"reasoning_content":{0})", json_string(news_.reasoning));
  std::string calls;
  for (const CallDelta& call : news_.calls) append_item(calls, call_entry(call, options_));
  if (!calls.empty()) fields += fmt::format(R"(,"tool_calls":[{}])", calls);
  return options_.stream ? fmt::format(R"("delta":{{{}}})", fields)
                         : fmt::format(R"("message":{{"role":"assistant",{}}})", fields);
}

std::string Choice::take() {
  const std::string fields =
      options_.endpoint == Endpoint::chat ? chat_fields() : R"("text":)" + json_string(news_.content);
  news_ = {};
  return entry(index_, fields, options_.logprobs ? logprobs_.take() : "null", finish_reason_);
}

std::string Choice::role_entry() const {
  return entry(index_, R"("delta":{"role":"assistant","content":""})", "null", "");
}

}  // namespace ballast
