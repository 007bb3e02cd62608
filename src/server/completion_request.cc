#include "server/completion_request.h"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "server/api_error.h"
#include "server/json_text.h"
#include "server/limits.h"
#include "server/prompts.h"
#include "server/sampling_fields.h"
#include "server/unsupported.h"

namespace ballast {
namespace {

using nlohmann::json;
using Reasoning = OutputParser::Reasoning;

constexpr int kDefaultTextTokens = 16;  // OpenAI's, for /v1/completions

int read_top_logprobs(Endpoint endpoint, const Fields& fields) {
  if (endpoint == Endpoint::text) return fields.integer("logprobs", 0, kMaxTopLogprobs).value_or(-1);
  const int count = fields.integer("top_logprobs", 0, kMaxTopLogprobs).value_or(0);
  if (fields.flag("logprobs").value_or(false)) return count;
  if (count > 0) refuse("top_logprobs", "needs 'logprobs' to be true");
  return -1;
}

std::vector<std::string> read_stop_strings(const Fields& fields) {
  const json* stop = fields.find("stop");
  if (stop == nullptr) return {};
  const auto is_valid = [](const json& entry) {
    const auto* text = entry.get_ptr<const std::string*>();
    return text != nullptr && !text->empty() && text->size() <= kMaxStopBytes;
  };
  // A lone value iterates as a list of one.
  if (stop->is_object() || stop->size() > kMaxStopStrings ||
      !std::all_of(stop->begin(), stop->end(), is_valid)) {
    refuse("stop", fmt::format("must be a string of 1 to {} bytes, or a list of up to {} of those",
                               kMaxStopBytes, kMaxStopStrings));
  }
  return {stop->begin(), stop->end()};
}

ReplyOptions read_reply_options(Endpoint endpoint, const Fields& fields) {
  const Fields stream_options = fields.object("stream_options");
  const bool include_usage = stream_options.flag("include_usage").value_or(false);
  return {
      .endpoint = endpoint,
      .stream = fields.flag("stream").value_or(false),
      .include_usage = include_usage,
      .usage_in_every_chunk = stream_options.flag("continuous_usage_stats").value_or(false) && include_usage,
      .logprobs = read_top_logprobs(endpoint, fields) >= 0,
      .tokens_as_ids = fields.flag("return_tokens_as_token_ids").value_or(false),
      .skip_special_tokens = fields.flag("skip_special_tokens").value_or(true),
      .echo = fields.flag("echo").value_or(false),
      .stop = read_stop_strings(fields)};
}

int read_max_tokens(const ReplyOptions& reply, const Fields& fields, const Prompt& prompt,
                    const ServedModel& model) {
  const int room = model.max_model_len - static_cast<int>(prompt.tokens.size());
  const std::string name = fields.find("max_completion_tokens") ? "max_completion_tokens" : "max_tokens";
  if (const std::optional<int> asked =
          fields.integer(name, reply.echo ? 0 : 1, std::numeric_limits<int>::max())) {
    if (*asked <= room) return *asked;
    refuse_as_too_long(
        name, fmt::format("the prompt has {} tokens, '{}' is {}", prompt.tokens.size(), name, *asked), model);
  }
  if (reply.endpoint == Endpoint::text) return std::min(room, kDefaultTextTokens);
  return std::min(room, model.text->defaults().max_tokens.value_or(room));
}

// A template may open the reasoning itself, or close it to turn it off.
Reasoning reasoning_after(std::string_view prompt, const OutputFormat& format) {
  prompt = trimmed(prompt);
  if (!format.reasons || prompt.ends_with(kThinkClose)) return Reasoning::none;
  return prompt.ends_with(kThinkOpen) ? Reasoning::begun : Reasoning::possible;
}

void plan_parsing(const Tools& tools, const std::optional<NamedConstraint>& constraint,
                  const OutputFormat& format, CompletionRequest& request) {
  ReplyOptions& reply = request.reply;
  reply.parsing.reasoning = reasoning_after(*request.prompts.front().text, format);
  if (format.calls != nullptr && (!constraint || constraint->kind == Constraint::Kind::text_then_calls))
    reply.parsing.wrappers = format.calls->wrappers;
  if (tools.use == Tools::Use::none) return;
  reply.text_parameters = std::make_shared<TextParameters>(tools.text_parameters);
  reply.parsing.calls = {constraint ? &format.forced_calls() : format.calls, reply.text_parameters.get(),
                         tools.only_one_call};
}

void constrain(NamedConstraint constraint, const Fields& fields, CompletionRequest& request) {
  if (fields.flag("ignore_eos").value_or(false) || request.reply.min_tokens != 0)
    refuse(constraint.parameter,
           "decides where the reply ends, so it cannot be used with 'ignore_eos' or 'min_tokens'");
  constraint.reasoning = request.reply.parsing.reasoning;
  request.constraint = std::move(constraint);
  request.generation.constrained = true;
}

}  // namespace

Generation CompletionRequest::generation_of(size_t choice) const {
  Generation own = generation;
  own.prompt = prompts[choice / samples].tokens;
  own.max_tokens = std::max(1, max_tokens[choice / samples]);
  own.sampling.seed += choice % samples;
  return own;
}

size_t CompletionRequest::most_logprobs() const {
  size_t tokens = 0;
  for (size_t prompt = 0; prompt < prompts.size(); ++prompt)
    tokens += max_tokens[prompt] + (reply.echo ? prompts[prompt].tokens.size() : 0);
  return tokens * samples * (generation.top_logprobs + 1);
}

CompletionRequest read_completion_request(Endpoint endpoint, std::string_view body,
                                          const ServedModel& model) {
  const json object = parse_body(body);
  const Fields fields(object);
  check_model_name(fields, model);
  refuse_unsupported(endpoint, fields);

  CompletionRequest request{.samples = fields.integer("n", 1, kMaxChoices).value_or(1),
                            .generation = read_sampling_fields(fields, model),
                            .reply = read_reply_options(endpoint, fields)};
  if (fields.integer("best_of", 1, kMaxChoices).value_or(1) > request.samples)
    refuse("best_of", "is not supported, except as equal to 'n'");
  ReplyOptions& reply = request.reply;
  reply.min_tokens = request.generation.shaping.min_tokens;
  request.generation.top_logprobs = read_top_logprobs(endpoint, fields);
  if (reply.echo && reply.logprobs) request.generation.first_scored = 1;

  const OutputFormat& format = model.text->output_format();
  const Tools tools = read_tools(fields, format);
  const std::optional<NamedConstraint> constraint = read_constraint(fields, tools, format);
  if (endpoint == Endpoint::chat) {
    request.prompts.push_back(read_chat_prompt(fields, body, model));
    plan_parsing(tools, constraint, format, request);
  } else {
    request.prompts = read_text_prompts(fields, kMaxChoices / request.samples, model);
  }
  for (Prompt& prompt : request.prompts) {
    if (!reply.echo) prompt.text.reset();
    const int most = request.max_tokens.emplace_back(read_max_tokens(reply, fields, prompt, model));
    if (reply.min_tokens > most)
      refuse("min_tokens", fmt::format("is more than the {} tokens that may be generated", most));
    reply.only_echo = most == 0;
  }
  if (request.most_logprobs() > kMaxLogprobs)
    refuse("logprobs",
           fmt::format("could come to more than {} values: lower it, 'n' or 'max_tokens'", kMaxLogprobs));
  if (constraint) constrain(*constraint, fields, request);
  return request;
}

void compile_constraint(std::string_view body, const ModelText& text, CompletionRequest& request) {
  const NamedConstraint& constraint = *request.constraint;
  try {
    request.generation.mask = request.grammars.emplace_back(text.compile(body, constraint))->next_mask({});
  } catch (const Error& error) {
    refuse(constraint.parameter, fmt::format("cannot be followed: {}", error.what()));
  }
  while (request.grammars.size() < request.choices())
    request.grammars.push_back(request.grammars.front()->clone());
}

}  // namespace ballast
