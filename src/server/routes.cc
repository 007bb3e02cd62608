#include "server/routes.h"

#include <malloc.h>

#include <algorithm>
#include <boost/asio/post.hpp>
#include <nlohmann/json.hpp>

#include "server/completion.h"
#include "server/json_text.h"

namespace ballast {
namespace {

using nlohmann::json;

constexpr size_t kLargeRequestBytes = 64 << 10;
constexpr std::string_view kHealthPath = "/health";

// A request on a worker thread.
struct Call {
  const ServedModel& model;
  HttpRequest request;
  std::shared_ptr<Responder> responder;
};

void answer(const std::shared_ptr<Responder>& responder, const json& body) {
  responder->post([responder, text = json_text(body)] { responder->respond(200, text); });
}

void report(const std::shared_ptr<Responder>& responder, const ApiError& error) {
  responder->post([responder, error] { responder->fail(error); });
}

void list_models(const Call& call) {
  static const std::time_t first_listed = std::time(nullptr);
  const json model = {{"id", call.model.name},
                      {"object", "model"},
                      {"created", first_listed},
                      {"owned_by", "ballast"},
                      {"max_model_len", call.model.max_model_len}};
  answer(call.responder, {{"object", "list"}, {"data", json::array({model})}});
}

template <Endpoint endpoint>
void complete(const Call& call) {
  start_completion(read_completion_request(endpoint, call.request.body, call.model), call.model,
                   call.responder);
}

BalancerControl& balancer(const Call& call) {
  if (call.model.balancer == nullptr) fail("this model has no experts to balance");
  return *call.model.balancer;
}

void show_balance(const Call& call) { answer(call.responder, balancer(call).status()); }

void show_loads(const Call& call) { answer(call.responder, balancer(call).loads()); }

void rebalance(const Call& call) {
  balancer(call).rebalance(parse_body(call.request.body),
                           [responder = call.responder](const json& result, const std::string& error) {
                             if (error.empty()) return answer(responder, result);
                             report(responder, {500, "the rebalance failed: " + error});
                           });
}

// On the I/O thread, so that a probe never waits behind a prompt. `generator` is null while loading.
void show_health(const Generator* generator, Responder& responder) {
  json ranks = json::array();
  bool ready = true;
  for (const RankHealth& rank : generator != nullptr ? generator->health() : std::vector<RankHealth>()) {
    ranks.push_back(
        {{"rank", index(rank.rank)}, {"host", rank.host}, {"pid", rank.pid}, {"state", rank.state}});
    ready = ready && rank.state == "ready";
  }
  ready = ready && !ranks.empty();
  const char* status = ready ? "ok" : generator != nullptr ? "unavailable" : "loading";
  responder.respond(ready ? 200 : 503, json_text({{"status", status}, {"ranks", ranks}}));
}

struct Route {
  std::string_view method;
  std::string_view path;
  Clearance clearance;
  void (*serve)(const Call&);
};

constexpr Route kRoutes[] = {
    {"GET", kHealthPath, Clearance::none, nullptr},
    {"GET", "/v1/models", Clearance::api, list_models},
    {"POST", "/v1/chat/completions", Clearance::api, complete<Endpoint::chat>},
    {"POST", "/v1/completions", Clearance::api, complete<Endpoint::text>},
    {"GET", "/eplb", Clearance::admin, show_balance},
    {"GET", "/eplb/loads", Clearance::admin, show_loads},
    {"POST", "/eplb/rebalance", Clearance::admin, rebalance},
};

const Route* find_route(std::string_view path) {
  const Route* route = std::ranges::find(kRoutes, path, &Route::path);
  return route == std::end(kRoutes) ? nullptr : route;
}

}  // namespace

void Routes::attach(ServedModel model) {
  model_ = std::move(model);
  attached_ = true;
}

void Routes::stop() {
  for (auto* pool : {&small_requests_, &large_requests_}) {
    pool->stop();
    pool->join();
  }
}

void Routes::admit(const HttpRequest& head) const {
  const Route* route = find_route(head.path);
  check_access(access_, head, route != nullptr ? route->clearance : Clearance::api);
  if (route == nullptr) throw ApiError(404, fmt::format("there is no route {}", head.path));
  if (head.method != route->method) {
    throw ApiError(405, fmt::format("{} takes {}, not {}", head.path, route->method, head.method));
  }
  if (!attached_ && head.path != kHealthPath) throw ApiError(503, "the model is still loading");
}

void Routes::handle(HttpRequest request, const std::shared_ptr<Responder>& responder) {
  if (request.path == kHealthPath) return show_health(attached_ ? model_.generator : nullptr, *responder);
  const bool is_large = request.body.size() >= kLargeRequestBytes;
  auto& pool = is_large ? large_requests_ : small_requests_;
  boost::asio::post(pool, [call = Call{model_, std::move(request), responder}] {
    try {
      find_route(call.request.path)->serve(call);
    } catch (const std::exception& exception) {
      report(call.responder, ApiError::from(exception));
    }
  });
  // Otherwise the allocator keeps what tokenizing took, hundreds of MiB for the largest prompt.
  if (is_large) boost::asio::post(pool, [] { malloc_trim(0); });
}

}  // namespace ballast
