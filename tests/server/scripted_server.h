#pragma once

#include <gmock/gmock.h>

#include <condition_variable>
#include <mutex>
#include <nlohmann/json.hpp>

#include "server/api_server.h"
#include "server/raw_client.h"
#include "text/model_folder.h"

namespace ballast {

// Holds every request until the test says what it generates. A request's id is its position.
class ScriptedGenerator : public Generator {
 public:
  RequestId submit(Generation generation, std::optional<RankId> /*rank*/, OnToken on_token) override {
    const std::scoped_lock lock(mutex_);
    requests_.push_back({std::move(generation), std::move(on_token)});
    changed_.notify_all();
    return RequestId(requests_.size() - 1);
  }

  void cancel(RequestId request) override {
    const std::scoped_lock lock(mutex_);
    requests_.at(index(request)).cancelled = true;
    changed_.notify_all();
  }

  void allow(RequestId /*request*/, TokenMask /*mask*/) override {}

  ClusterStatus status() const override {
    const std::scoped_lock lock(mutex_);
    return {.ranks = {{RankId{0}, "here", 10, RankState::ready}, {RankId{1}, "here", 11, second_rank_}}};
  }

  void set_second_rank(RankState state) {
    const std::scoped_lock lock(mutex_);
    second_rank_ = state;
  }

  // These wait for the request to be submitted.
  void await(size_t request) { await(request, false); }
  bool await_cancel(size_t request) { return await(request, true).cancelled; }
  bool is_cancelled(size_t request) { return await(request, false).cancelled; }
  void emit(size_t request, const Generated& generated) { await(request, false).on_token(generated); }

  void emit(size_t request, const std::vector<Token>& tokens, Finish finish) {
    for (const Token& token : tokens) {
      emit(request, {.chosen = {token}, .finish = &token == &tokens.back() ? finish : Finish::none});
    }
  }

 private:
  struct Request {
    Generation generation;
    std::function<void(Generated)> on_token;
    bool cancelled = false;
  };

  Request await(size_t request, bool cancelled) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::minutes(2), [&] {
      return request < requests_.size() && (!cancelled || requests_[request].cancelled);
    });
    return requests_.at(request);
  }

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Request> requests_;
  RankState second_rank_ = RankState::ready;
};

inline constexpr Token kEndToken = 1;

inline ServedModel tiny_model(Generator* generator = nullptr, BalancerControl* balancer = nullptr) {
  static const ModelText text(kTokenizers / "byte_level");
  return {.name = "tiny",
          .max_model_len = 100,
          .vocabulary_size = 330,
          .text = &text,
          .generator = generator,
          .balancer = balancer};
}

// One token for each byte, so that characters and stop strings are split as finely as can be.
inline std::vector<Token> spell(std::string_view text) {
  const std::vector<std::string>& table = tiny_model().text->vocabulary().token_bytes;
  std::vector<Token> tokens;
  for (const char byte : text)
    tokens.push_back(std::ranges::find(table, std::string(1, byte)) - table.begin());
  return tokens;
}

class ScriptedServer : public testing::Test {
 protected:
  ScriptedServer() { server_.attach(tiny_model(&generator_)); }

  ScriptedGenerator generator_;
  ApiServer server_{{}, {Port{}}};
  RawClient client_{server_.port()};
};

}  // namespace ballast
