#include "server/api_server.h"

#include <deque>

#include "server/http_listener.h"
#include "server/limits.h"
#include "server/routes.h"

namespace ballast {

struct ApiServer::Parts {
  Parts(const AccessRules& access, size_t most_sequences) : routes(access, most_sequences) {}

  Routes routes;
  std::deque<HttpListener> listeners;
};

ApiServer::ApiServer(const AccessRules& access, const std::vector<Port>& ports, size_t most_sequences) {
  check_exposure(access);
  parts_ = std::make_unique<Parts>(access, most_sequences);
  for (const Port& port : ports)
    parts_->listeners.emplace_back(access.host, port, parts_->routes, kClientPatience);
}

ApiServer::~ApiServer() { stop(); }

int ApiServer::port() const { return parts_->listeners.front().port(); }

std::string ApiServer::url() const { return parts_->listeners.front().url(); }

void ApiServer::watch(const Generator& generator) { parts_->routes.watch(generator); }

void ApiServer::attach(ServedModel model) { parts_->routes.attach(std::move(model)); }

bool ApiServer::drain() {
  parts_->routes.refuse_more();
  return std::ranges::all_of(parts_->listeners, &HttpListener::is_idle);
}

void ApiServer::stop() {
  for (HttpListener& listener : parts_->listeners) listener.stop();
  parts_->routes.stop();
}

}  // namespace ballast
