#include "server/routes.h"

#include <malloc.h>

#include <algorithm>
#include <boost/asio/post.hpp>
#include <nlohmann/json.hpp>

#include "dashboard_page.h"
#include "server/cluster_metrics.h"
#include "server/completion.h"
#include "server/fastdeploy_view.h"
#include "server/health.h"
#include "server/json_text.h"
#include "server/limits.h"
#include "server/token_routes.h"

namespace ballast {
namespace {

using nlohmann::json;

constexpr size_t kLargeRequestBytes = 64 << 10;
constexpr std::string_view kHealthPath = "/health";
constexpr std::string_view kMetricsPath = "/metrics";

// A request on a worker thread.
struct Call {
  const ServedModel& model;
  const AccessRules& access;
  CompletionServices& completions;
  boost::asio::thread_pool& compilers;
  HttpRequest request;
  std::shared_ptr<Responder> responder;
  Quota::Share bytes;
  Clock::time_point arrival = Clock::now();
};

void send(const std::shared_ptr<Responder>& responder, std::string text, std::string_view type) {
  responder->post([responder, text = std::move(text), type] { responder->respond(200, text, type); });
}

void answer(const std::shared_ptr<Responder>& responder, const json& body) {
  send(responder, json_text(body), kJsonType);
}

void send_error(const std::shared_ptr<Responder>& responder, const ApiError& error) {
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

void turn_away(const Call& call, const std::exception& exception) {
  const ApiError error = ApiError::from(exception);
  const int status = error.status();
  call.completions.metrics.count_outcome(status == 429 ? "overloaded" : status < 500 ? "refused" : "failed");
  send_error(call.responder, error);
}

void start(const Call& call, CompletionRequest request) try {
  if (request.constraint) compile_constraint(call.request.body, *call.model.text, request);
  start_completion(std::move(request), call.arrival, call.model, call.completions, call.responder);
} catch (const std::exception& exception) {
  turn_away(call, exception);
}

template <Endpoint endpoint>
void complete(const Call& call) try {
  CompletionRequest request = read_completion_request(endpoint, call.request.body, call.model);
  request.rank = call.request.entrance.rank;
  if (!request.constraint) return start(call, std::move(request));
  boost::asio::post(call.compilers,
                    [call, request = std::move(request)]() mutable { start(call, std::move(request)); });
} catch (const std::exception& exception) {
  turn_away(call, exception);
}

template <json (*convert)(std::string_view, const ServedModel&)>
void convert_tokens(const Call& call) {
  answer(call.responder, convert(call.request.body, call.model));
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
                             send_error(responder, {500, "the rebalance failed: " + error});
                           });
}

void show_metrics(const Call& call) {
  MetricFamilies families = call.completions.metrics.collect();
  add_cluster_metrics(call.model.generator->status(), families);
  if (call.model.balancer != nullptr) call.model.balancer->add_metrics(families);
  const Entrance& entrance = call.request.entrance;
  const std::optional<RankId> rank = entrance.metrics_only ? entrance.rank : std::nullopt;
  send(call.responder, metrics_text(std::move(families), rank), "text/plain; version=0.0.4; charset=utf-8");
}

// Returns it once the credentials in it have passed.
json read_fastdeploy_body(const Call& call) {
  const FastDeployView* const view = call.model.fastdeploy;
  if (view == nullptr || !view->is_enabled()) fail("expert load balancing is not enabled");
  json body = parse_body(call.request.body);
  check_credentials(call.access, call.request, body.value("user", json("")), body.value("passwd", json("")));
  return body;
}

void rearrange_experts(const Call& call) {
  const json body = read_fastdeploy_body(call);
  answer(call.responder, call.model.fastdeploy->rearrange(body));
}

void show_token_counts(const Call& call) {
  const json body = read_fastdeploy_body(call);
  answer(call.responder, call.model.fastdeploy->token_counts(body, call.request.entrance.rank));
}

void check_rearrangement(const Call& call) {
  const json body = read_fastdeploy_body(call);
  answer(call.responder, call.model.fastdeploy->check(body));
}

struct Route {
  std::string_view method;  // or any
  std::string_view path;
  Clearance clearance;
  void (*serve)(const Call&);  // null for those that the I/O thread answers, so that they never wait

  ApiError error_of(const std::exception& exception) const {
    const ApiError error = ApiError::from(exception);
    return clearance == Clearance::fastdeploy ? error.in_fastdeploy_form() : error;
  }
};

constexpr Route kRoutes[] = {
    {"GET", kHealthPath, Clearance::none, nullptr},
    {"", "/ping", Clearance::none, nullptr},
    {"GET", "/", Clearance::none, nullptr},
    {"GET", kMetricsPath, Clearance::api, show_metrics},
    {"GET", "/v1/models", Clearance::api, list_models},
    {"POST", "/v1/chat/completions", Clearance::api, complete<Endpoint::chat>},
    {"POST", "/v1/completions", Clearance::api, complete<Endpoint::text>},
    {"POST", "/tokenize", Clearance::api, convert_tokens<tokenize>},
    {"POST", "/detokenize", Clearance::api, convert_tokens<detokenize>},
    {"GET", "/eplb", Clearance::admin, show_balance},
    {"GET", "/eplb/loads", Clearance::admin, show_loads},
    {"POST", "/eplb/rebalance", Clearance::admin, rebalance},
    {"POST", "/rearrange_experts", Clearance::fastdeploy, rearrange_experts},
    {"POST", "/get_per_expert_tokens_stats", Clearance::fastdeploy, show_token_counts},
    {"POST", "/check_redundant", Clearance::fastdeploy, check_rearrangement},
};
constexpr Route kNoRoute{.clearance = Clearance::api};

const Route& find_route(const HttpRequest& request) {
  if (request.entrance.metrics_only && request.path != kMetricsPath && request.path != kHealthPath)
    return kNoRoute;
  const Route* route = std::ranges::find(kRoutes, request.path, &Route::path);
  return route == std::end(kRoutes) ? kNoRoute : *route;
}

}  // namespace

Routes::Routes(AccessRules access, size_t most_sequences)
    : access_(std::move(access)),
      completions_{.sequences = {most_sequences, "open sequences"},
                   .prompt_tokens = {kMaxOpenPromptTokens, "tokens in open prompts"},
                   .in_background =
                       [this](std::function<void()> task) {
                         if (!stopped_) boost::asio::post(masks_, std::move(task));
                       }},
      unread_bytes_(kMaxUnreadBytes, "bytes of requests that wait to be read") {}

void Routes::attach(ServedModel model) {
  model_ = std::move(model);
  watched_ = model_.generator;
  attached_ = true;
}

void Routes::stop() {
  stopped_ = true;
  for (auto* pool : {&small_requests_, &large_requests_, &compilers_, &masks_}) {
    pool->stop();
    pool->join();
  }
}

void Routes::admit(const HttpRequest& head) const {
  const Route& route = find_route(head);
  try {
    check_access(access_, head, route.clearance);
    if (&route == &kNoRoute) throw ApiError(404, fmt::format("there is no route {}", head.path));
    if (!route.method.empty() && head.method != route.method)
      throw ApiError(405, fmt::format("{} takes {}, not {}", head.path, route.method, head.method));
    if (!attached_ && route.serve != nullptr) throw ApiError(503, "the model is still loading");
    if (draining_ && route.serve != nullptr && head.method != "GET")
      throw ApiError(503, "the server is shutting down");
  } catch (const ApiError& error) {
    throw route.error_of(error);
  }
}

void Routes::show_health(bool in_full, Responder& responder) const {
  const ClusterStatus cluster = watched_ != nullptr ? watched_.load()->status() : ClusterStatus();
  json health = describe_health(cluster);
  if (draining_ || !attached_) health["status"] = draining_ ? "draining" : "loading";
  if (!in_full) health = {{"status", health["status"]}};
  responder.respond(health["status"] == "ok" ? 200 : 503, json_text(health), kJsonType);
}

void Routes::handle(HttpRequest request, const std::shared_ptr<Responder>& responder) {
  if (request.path == "/") return responder->respond(200, kDashboardPage, "text/html; charset=utf-8");
  if (find_route(request).serve == nullptr) return show_health(request.path == kHealthPath, *responder);
  Quota::Share bytes = unread_bytes_.take(request.body.size());
  const bool is_large = request.body.size() >= kLargeRequestBytes;
  auto& pool = is_large ? large_requests_ : small_requests_;
  boost::asio::post(pool, [call = Call{model_, access_, completions_, compilers_, std::move(request),
                                       responder, std::move(bytes)}] {
    const Route& route = find_route(call.request);
    try {
      route.serve(call);
    } catch (const std::exception& exception) {
      send_error(call.responder, route.error_of(exception));
    }
  });
  // Otherwise the allocator keeps what tokenizing took, hundreds of MiB for the largest prompt.
  if (is_large) boost::asio::post(pool, [] { malloc_trim(0); });
}

}  // namespace ballast
