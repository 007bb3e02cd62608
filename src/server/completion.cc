#include "server/completion.h"

#include <ctime>
#include <map>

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

// One request in progress. After its construction it is used on the I/O thread alone.
class Completion : public std::enable_shared_from_this<Completion> {
 public:
  Completion(CompletionRequest request, const ServedModel& model, std::shared_ptr<Responder> responder)
      : request_(std::move(request)),
        generator_(*model.generator),
        responder_(std::move(responder)),
        identity_(identity_fields(request_.reply, model)) {
    for (size_t index = 0; index < request_.choices.size(); ++index) {
      choices_.emplace_back(index, model.text->vocabulary(), request_.reply);
    }
  }

  void start() {
    const auto self = shared_from_this();
    responder_->on_over([self] {
      for (const auto& [index, id] : self->running_) self->generator_.cancel(id);
    });
    for (size_t index = 0; index < choices_.size(); ++index) {
      running_[index] = generator_.submit(
          std::move(request_.choices[index]), request_.rank, [self, index](Generated token) {
            self->responder_->post([self, index, token = std::move(token)] { self->on_token(index, token); });
          });
    }
    if (!request_.reply.stream) return;
    responder_->begin_events();
    if (request_.reply.endpoint != Endpoint::chat) return;
    for (const Choice& choice : choices_) send_chunk(choice.role_entry());
  }

 private:
  void on_token(size_t index, const Generated& generated) {
    Choice& choice = choices_[index];
    if (choice.is_finished()) return;
    if (generated.finish == Finish::error)
      throw ApiError(generated.worth_retrying ? 503 : 500, "generation failed: " + generated.error);
    ++completion_tokens_;
    choice.add(generated);
    if (request_.reply.stream && choice.has_news()) send_chunk(choice.take());
    if (!choice.is_finished()) return;

    if (generated.finish == Finish::none) generator_.cancel(running_.at(index));
    running_.erase(index);
    if (running_.empty()) finish();
  }

  void finish() {
    const std::string usage =
        fmt::format(R"({{"prompt_tokens":{},"completion_tokens":{},"total_tokens":{}}})",
                    request_.prompt_tokens, completion_tokens_, request_.prompt_tokens + completion_tokens_);
    if (request_.reply.stream) {
      if (request_.reply.include_usage) responder_->send_event(document("", usage));
      return responder_->end_events();
    }
    std::string entries;
    for (Choice& choice : choices_) append_item(entries, choice.take());
    responder_->respond(200, document(entries, usage), kJsonType);
  }

  void send_chunk(std::string_view entry) { responder_->send_event(document(entry, "null")); }

  std::string document(std::string_view entries, std::string_view usage) const {
    return fmt::format(R"({{{},"choices":[{}],"usage":{}}})", identity_, entries, usage);
  }

  CompletionRequest request_;
  Generator& generator_;
  const std::shared_ptr<Responder> responder_;
  const std::string identity_;
  std::vector<Choice> choices_;
  std::map<size_t, RequestId> running_;  // by choice
  size_t completion_tokens_ = 0;
};

}  // namespace

void start_completion(CompletionRequest request, const ServedModel& model,
                      const std::shared_ptr<Responder>& responder) {
  const auto completion = std::make_shared<Completion>(std::move(request), model, responder);
  responder->post([completion] { completion->start(); });
}

}  // namespace ballast
