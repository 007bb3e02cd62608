#include "server/completion.h"

#include <ctime>

#include "server/choice.h"
#include "server/fresh_random.h"
#include "server/json_text.h"

namespace ballast {
namespace {

// The fields with which the reply, or each of its chunks, begins.
std::string identity_fields(const ReplyOptions& options, const ServedModel& model) {
  const bool chat = options.endpoint == Endpoint::chat;
  const char* object = !chat            ? "text_completion"
                       : options.stream ? "chat.completion.chunk"
                                        : "chat.completion";
  return fmt::format(R"("id":"{}-{:016x}","object":"{}","created":{},"model":{})", chat ? "chatcmpl" : "cmpl",
                     fresh_random_bits(), object, std::time(nullptr), json_string(model.name));
}

struct Usage {
  size_t prompt = 0;
  size_t cached = 0;
  size_t completion = 0;
  size_t reasoning = 0;

  std::string json() const {
    return fmt::format(R"({{"prompt_tokens":{},"completion_tokens":{},"total_tokens":{},)"
                       R"("prompt_tokens_details":{{"cached_tokens":{}}},)"
                       R"("completion_tokens_details":{{"reasoning_tokens":{}}}}})",
                       prompt, completion, prompt + completion, cached, reasoning);
  }
};

// One request in progress. Once it has been submitted, it is used on the I/O thread alone.
class Completion : public std::enable_shared_from_this<Completion> {
 public:
  Completion(CompletionRequest request, Clock::time_point arrival, const ServedModel& model,
             CompletionServices& services, std::shared_ptr<Responder> responder)
      : request_(std::move(request)),
        arrival_(arrival),
        generator_(*model.generator),
        services_(services),
        responder_(std::move(responder)),
        identity_(identity_fields(request_.reply, model)) {
    for (const Prompt& prompt : request_.prompts) usage_.prompt += prompt.tokens.size();
    shares_ = {services.sequences.take(request_.choices()),
               services.prompt_tokens.take(usage_.prompt * request_.samples + request_.most_logprobs())};
    for (size_t index = 0; index < request_.choices(); ++index) {
      runs_.push_back(
          {{index, request_.prompts[index / request_.samples], model.text->vocabulary(), request_.reply}});
      if (!request_.grammars.empty())
        runs_.back().grammar = away_from_io(std::move(request_.grammars[index]));
    }
    unfinished_ = runs_.size();
  }

  void start() {
    responder_->on_over([self = shared_from_this()] { self->cancel(); });
    if (request_.reply.stream) responder_->begin_events();
    submit_from(0);
  }

 private:
  struct Run {
    Choice choice;
    std::shared_ptr<Grammar> grammar;
    std::optional<RequestId> id;  // while it runs
    std::optional<Clock::time_point> last_token;
  };

  // Freeing a grammar waits for the GIL.
  std::shared_ptr<Grammar> away_from_io(std::unique_ptr<Grammar> grammar) const {
    return {grammar.release(), [&services = services_](Grammar* freed) {
              services.in_background([owner = std::shared_ptr<Grammar>(freed)] {});
            }};
  }

  // Copying long prompts takes a while, so other streams get their turn in between.
  void submit_from(size_t index) {
    constexpr size_t kTokensAtOnce = 1 << 16;
    const auto self = shared_from_this();
    for (size_t tokens = 0; index < runs_.size() && tokens < kTokensAtOnce; ++index) {
      Generation generation = request_.generation_of(index);
      tokens += generation.prompt.size();
      runs_[index].id =
          generator_.submit(std::move(generation), request_.rank, [self, index](Generated token) {
            self->responder_->post([self, index, token = std::move(token)] { self->on_token(index, token); });
          });
      if (request_.reply.stream && request_.reply.endpoint == Endpoint::chat)
        send_chunk(runs_[index].choice.role_entry());
    }
    if (index < runs_.size()) responder_->post([self, index] { self->submit_from(index); });
  }

  void cancel() {
    for (Run& run : runs_) {
      if (!run.id) continue;
      generator_.cancel(*std::exchange(run.id, {}));
      services_.metrics.count_outcome(failed_ ? "failed" : "cancelled");
    }
    shares_ = {};
  }

  void on_token(size_t index, const Generated& generated) {
    Run& run = runs_[index];
    Choice& choice = run.choice;
    if (choice.is_finished()) return;
    if (generated.finish == Finish::error) give_up(generated.worth_retrying ? 503 : 500, generated.error);
    const size_t tokens = choice.tokens();
    const size_t reasoning = choice.reasoning_tokens();
    choice.add(generated);
    if (generated.in_prompt) return;
    usage_.completion += choice.tokens() - tokens;
    usage_.reasoning += choice.reasoning_tokens() - reasoning;
    measure(index, generated);
    if (request_.reply.stream && choice.has_news()) send_chunk(choice.take());
    if (!choice.is_finished()) return run.grammar ? find_mask(run, generated.chosen.token) : void();

    if (const RequestId id = *std::exchange(run.id, {}); generated.finish == Finish::none)
      generator_.cancel(id);
    if (--unfinished_ == 0) finish();
  }

  [[noreturn]] void give_up(int status, const std::string& reason) {
    failed_ = true;
    throw ApiError(status, "generation failed: " + reason);
  }

  void find_mask(const Run& run, Token last) {
    services_.in_background([self = shared_from_this(), grammar = run.grammar, id = *run.id, last] {
      try {
        self->generator_.allow(id, grammar->next_mask(last));
      } catch (const std::exception& error) {
        self->responder_->post([self, reason = std::string(error.what())] {
          self->give_up(400, "the constraint cannot be followed: " + reason);
        });
      }
    });
  }

  void measure(size_t index, const Generated& generated) {
    RequestMetrics& metrics = services_.metrics;
    Run& run = runs_[index];
    const Clock::time_point now = Clock::now();
    if (const auto before = std::exchange(run.last_token, now)) {
      metrics.inter_token_seconds.Observe(seconds(now - *before));
    } else {
      const auto length = static_cast<double>(request_.prompts[index / request_.samples].tokens.size());
      if (index % request_.samples == 0) usage_.cached += generated.cached_tokens;
      metrics.prompt_tokens.Increment(length);
      metrics.prompt_length.Observe(length);
      metrics.cached_tokens.Increment(generated.cached_tokens);
      metrics.queue_seconds.Observe(generated.queued_seconds);
      metrics.first_token_seconds.Observe(seconds(now - arrival_));
    }
    if (!request_.reply.only_echo) metrics.generated_tokens.Increment();
    if (!run.choice.is_finished()) return;
    metrics.request_seconds.Observe(seconds(now - arrival_));
    metrics.reply_length.Observe(static_cast<double>(run.choice.tokens()));
    metrics.count_outcome(run.choice.finish_reason());
  }

  void finish() {
    if (request_.reply.stream) {
      if (request_.reply.include_usage) responder_->send_event(document("", usage_.json()));
      return responder_->end_events();
    }
    std::string entries;
    for (Run& run : runs_) append_item(entries, run.choice.take());
    responder_->respond(200, document(entries, usage_.json()), kJsonType);
  }

  void send_chunk(std::string_view entry) {
    responder_->send_event(document(entry, request_.reply.usage_in_every_chunk ? usage_.json() : "null"));
  }

  std::string document(std::string_view entries, std::string_view usage) const {
    return fmt::format(R"({{{},"choices":[{}],"usage":{}}})", identity_, entries, usage);
  }

  CompletionRequest request_;
  const Clock::time_point arrival_;
  Generator& generator_;
  CompletionServices& services_;
  const std::shared_ptr<Responder> responder_;
  const std::string identity_;
  std::array<Quota::Share, 2> shares_;
  std::vector<Run> runs_;  // by choice
  size_t unfinished_ = 0;
  Usage usage_;
  bool failed_ = false;
};

}  // namespace

void start_completion(CompletionRequest request, Clock::time_point arrival, const ServedModel& model,
                      CompletionServices& services, const std::shared_ptr<Responder>& responder) {
  const auto completion =
      std::make_shared<Completion>(std::move(request), arrival, model, services, responder);
  responder->post([completion] { completion->start(); });
}

}  // namespace ballast
