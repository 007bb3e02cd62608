// Sends a body to each route that takes text, and answers what is accepted. The input is a byte that picks
// the model, the body, a tab, and what the model generates. Any exception but Error would be a 500.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "base/error.h"
#include "server/choice.h"
#include "server/json_text.h"
#include "server/token_routes.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

namespace ballast {
namespace {

using nlohmann::json;

constexpr int kVocabulary = 330;

constexpr std::string_view kTemplateWithTools = R"(
{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}
{% for message in messages %}{{ message.role }}: {{ message.reasoning_content }}{{ message.content }}
{% for call in message.tool_calls %}<tool_call>{{ call.function | tojson }}</tool_call>{% endfor %}
{% endfor %}
{% if add_generation_prompt and enable_thinking %}<think>{% endif %})";
constexpr std::string_view kPlainTemplate = "{% for message in messages %}{{ message.content }}{% endfor %}";

ModelText load(const std::string& tokenizer, std::string_view chat_template, const std::string& format) {
  const std::string file = format + ".jinja";
  std::ofstream(file) << chat_template;
  const auto tests = std::filesystem::path(__FILE__).parent_path().parent_path();
  ModelText text(tests / "text/tokenizers" / tokenizer, {.chat_template_file = file, .call_format = format});
  text.prepare_grammars(kVocabulary);
  return text;
}

ServedModel pick_model(unsigned char number) {
  static const std::array texts{load("byte_level", kTemplateWithTools, "hermes"),
                                load("byte_level", kTemplateWithTools, "glm"),
                                load("byte_fallback", kPlainTemplate, "mistral")};
  const ModelText& text = texts[number % texts.size()];
  return {.name = "tiny", .max_model_len = 2000, .vocabulary_size = kVocabulary, .text = &text};
}

// A byte that has no token of its own stands for the token of that number.
Token token_of(char byte, const Vocabulary& vocabulary) {
  const auto found = std::ranges::find(vocabulary.token_bytes, std::string(1, byte));
  return found == vocabulary.token_bytes.end() ? static_cast<unsigned char>(byte)
                                               : static_cast<Token>(found - vocabulary.token_bytes.begin());
}

void expect_json(const std::string& text) {
  if (!json::accept(text)) throw std::logic_error("not JSON: " + text);
}

void answer(const CompletionRequest& request, std::string_view reply, const Vocabulary& vocabulary) {
  const size_t last = request.choices() - 1;
  const Generation generation = request.generation_of(last);
  Choice choice(last, request.prompts.back(), vocabulary, request.reply);
  const auto scored = [&](Token token) {
    Generated generated{.chosen = {token, -1}};
    for (int rank = 0; rank < generation.top_logprobs; ++rank)
      generated.top.push_back({(token + rank) % kVocabulary, -2});
    return generated;
  };
  for (size_t at = 1; request.reply.echo && request.reply.logprobs && at < generation.prompt.size(); ++at) {
    Generated generated = scored(generation.prompt[at]);
    generated.in_prompt = true;
    choice.add(generated);
  }
  for (size_t at = 0; !choice.is_finished(); ++at) {
    const bool has_ended = at == reply.size();
    Generated generated = scored(has_ended ? 1 : token_of(reply[at], vocabulary));
    if (std::cmp_equal(at + 1, generation.max_tokens)) generated.finish = Finish::length;
    if (has_ended) generated.finish = Finish::end_token;
    choice.add(generated);
    if (request.reply.stream && choice.has_news()) expect_json(choice.take());
  }
  if (!request.reply.stream) expect_json(choice.take());
}

template <class Read>
auto unless_refused(const Read& read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string_view body_of(std::string_view input) { return input.substr(0, input.find('\t', 1)).substr(1); }

void check(std::string_view input) {
  const ServedModel model = pick_model(input.front());
  const std::string_view body = body_of(input);
  const std::string_view reply = input.substr(std::min(input.size(), body.size() + 2));
  for (const Endpoint endpoint : {Endpoint::chat, Endpoint::text}) {
    const auto request = unless_refused([&] {
      CompletionRequest read = read_completion_request(endpoint, body, model);
      if (read.constraint) compile_constraint(body, *model.text, read);
      return read;
    });
    if (request) answer(*request, reply, model.text->vocabulary());
  }
  for (const auto route : {tokenize, static_cast<decltype(&tokenize)>(detokenize)}) {
    if (const auto result = unless_refused([&] { return route(body, model); }))
      expect_json(json_text(*result));
  }
}

void collect(json& value, std::vector<json*>& values) {
  values.push_back(&value);
  if (!value.is_structured()) return;
  for (json& child : value) collect(child, values);
}

// Changes to bytes seldom leave valid JSON, and hardly ever change a value's type or a key alone.
void change_a_value(json& body, std::minstd_rand& random) {
  static const json odd = json::parse(R"([null, true, false, 0, -1, 1, 0.5, 2147483648, 18446744073709551615,
      1e308, 1e-320, "", "\u0000", "\n", "\\", "\"\\ud800\"", [], [[]], [null], {}, {"": {}}])");
  std::vector<json*> values;
  collect(body, values);
  json& value = *values[random() % values.size()];
  json other = random() % 2 == 0 ? odd[random() % odd.size()] : *values[random() % values.size()];
  if (!value.is_object() || value.empty() || random() % 4 == 0) return value.swap(other);

  const auto member = std::next(value.begin(), static_cast<int>(random() % value.size()));
  std::string key = member.key();
  if (random() % 2 == 0) other = *member, value.erase(member);
  const size_t size = key.size();
  key.resize(size + 32);
  key.resize(random() % 4 == 0 ? 0
                               : LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(key.data()), size, key.size()));
  value[key] = std::move(other);
}

}  // namespace
}  // namespace ballast

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  std::minstd_rand random(seed);
  if (size == 0 || random() % 3 == 0) return LLVMFuzzerMutate(data, size, room);
  std::string input(data, data + size);
  const std::string_view text = ballast::body_of(input);
  nlohmann::json body = nlohmann::json::parse(text, nullptr, false);
  if (!body.is_object()) return LLVMFuzzerMutate(data, size, room);
  ballast::change_a_value(body, random);
  input.replace(1, text.size(), ballast::json_text(body));
  return input.copy(reinterpret_cast<char*>(data), room);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return -1;
  ballast::check(std::string(data, data + size));
  return 0;
}
