#include "server/choice.h"

#include <fmt/format.h>

#include <utility>

#include "server/json_text.h"
#include "text/utf8.h"

namespace ballast {
namespace {

std::string entry(size_t index, std::string_view content, std::string_view logprobs,
                  const char* finish_reason) {
  return fmt::format(R"({{"index":{},{},"logprobs":{},"finish_reason":{}}})", index, content, logprobs,
                     finish_reason != nullptr ? finish_reason : "null");
}

std::string content_field(const ReplyOptions& options, const std::string& text) {
  if (options.endpoint == Endpoint::text) return R"("text":)" + json_string(text);
  if (options.stream) return fmt::format(R"("delta":{{"content":{}}})", json_string(text));
  return fmt::format(R"("message":{{"role":"assistant","content":{}}})", json_string(text));
}

}  // namespace

Choice::Choice(size_t index, const Vocabulary& vocabulary, const ReplyOptions& options)
    : index_(index),
      options_(options),
      detokenizer_(vocabulary, {.skip_special_tokens = options.skip_special_tokens,
                                .continues_text = options.endpoint == Endpoint::text}),
      stop_strings_(options.stop),
      logprobs_(vocabulary, options) {}

void Choice::add(const Generated& generated) {
  if (options_.logprobs) logprobs_.add(generated, characters_);
  const bool is_last = generated.finish != Finish::none;
  std::string piece = generated.finish == Finish::end_token ? "" : detokenizer_.add(generated.chosen.token);
  if (is_last) piece += detokenizer_.flush();
  characters_ += count_characters(piece);

  text_ += stop_strings_.add(piece);
  if (is_last) text_ += stop_strings_.flush();
  if (stop_strings_.matched() || generated.finish == Finish::end_token) {
    finish_reason_ = R"("stop")";
  } else if (is_last) {
    finish_reason_ = R"("length")";
  }
}

std::string Choice::take() {
  return entry(index_, content_field(options_, std::exchange(text_, {})),
               options_.logprobs ? logprobs_.take() : "null", finish_reason_);
}

std::string Choice::role_entry() const {
  return entry(index_, R"("delta":{"role":"assistant","content":""})", "null", nullptr);
}

}  // namespace ballast
