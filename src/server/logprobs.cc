#include "server/logprobs.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "server/json_text.h"
#include "text/utf8.h"

namespace ballast {
namespace {

// As a double, whose shortest form is the float's exact value in any client. JSON has no infinity, and
// OpenAI writes -9999 for it.
std::string number(float logprob) {
  return std::isfinite(logprob) ? fmt::format("{}", static_cast<double>(logprob)) : "-9999.0";
}

std::span<const unsigned char> as_numbers(std::string_view bytes) {
  return {reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size()};
}

}  // namespace

void LogprobsWriter::add(const Generated& generated, size_t text_offset) {
  if (options_.endpoint == Endpoint::chat) return add_for_chat(generated);
  add_for_text(generated, text_offset);
}

void LogprobsWriter::add_first_of_prompt(Token token) {
  tokens_ = label(token);
  logprobs_ = alternatives_ = "null";
  offsets_ = "0";
}

std::string LogprobsWriter::take() {
  std::string object =
      options_.endpoint == Endpoint::chat
          ? fmt::format(R"({{"content":[{}]}})", tokens_)
          : fmt::format(R"({{"tokens":[{}],"token_logprobs":[{}],"top_logprobs":[{}],"text_offset":[{}]}})",
                        tokens_, logprobs_, alternatives_, offsets_);
  for (std::string* list : {&tokens_, &logprobs_, &alternatives_, &offsets_}) list->clear();
  return object;
}

std::string LogprobsWriter::label(Token token) const {
  const std::string_view bytes = vocabulary_.bytes(token);
  if (options_.tokens_as_ids || bytes.empty()) return fmt::format(R"("token_id:{}")", token);
  if (is_utf8(bytes)) return json_string(bytes);
  return fmt::format(R"("bytes:\\x{:02x}")", fmt::join(as_numbers(bytes), R"(\\x)"));
}

std::string LogprobsWriter::chat_fields(const TokenLogprob& entry) const {
  return fmt::format(R"("token":{},"logprob":{},"bytes":[{}])", label(entry.token), number(entry.logprob),
                     fmt::join(as_numbers(vocabulary_.bytes(entry.token)), ","));
}

void LogprobsWriter::add_for_chat(const Generated& generated) {
  std::string top;
  for (const TokenLogprob& entry : generated.top) append_item(top, "{" + chat_fields(entry) + "}");
  append_item(tokens_, fmt::format(R"({{{},"top_logprobs":[{}]}})", chat_fields(generated.chosen), top));
}

void LogprobsWriter::add_for_text(const Generated& generated, size_t text_offset) {
  // The chosen token is listed even if it is not among the likeliest. Two tokens may read the same.
  std::string top;
  std::vector<std::string> listed;
  const auto list = [&](const TokenLogprob& entry) {
    std::string key = label(entry.token);
    if (std::ranges::find(listed, key) != listed.end()) return;
    append_item(top, key + ":" + number(entry.logprob));
    listed.push_back(std::move(key));
  };
  std::ranges::for_each(generated.top, list);
  list(generated.chosen);

  append_item(tokens_, label(generated.chosen.token));
  append_item(logprobs_, number(generated.chosen.logprob));
  append_item(alternatives_, "{" + top + "}");
  append_item(offsets_, std::to_string(text_offset));
}

}  // namespace ballast
