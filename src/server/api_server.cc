#include "server/api_server.h"

#include <deque>

#include "server/http_listener.h"
#include "server/limits.h"
#include "server/routes.h"

namespace ballast {

struct ApiServer::Parts {
  explicit Parts(const AccessRules& access) : routes(access) {}

  Routes routes;
  std::deque<HttpListener> listeners;
};

ApiServer::ApiServer(const AccessRules& access, const std::vector<Port>& ports) {
  check_exposure(access);
  parts_ = std::make_unique<Parts>(access);
  for (const Port& port : ports)
    parts_->listeners.emplace_back(access.host, port, parts_->routes, kClientPatience);
}

ApiServer::~ApiServer() { stop(); }

int ApiServer::port() const { return parts_->listeners.front().port(); }

std::string ApiServer::url() const { return parts_->listeners.front().url(); }

void ApiServer::attach(ServedModel model) { parts_->routes.attach(std::move(model)); }

void ApiServer::stop() {
  for (HttpListener& listener : parts_->listeners) listener.stop();
  parts_->routes.stop();
}

}  // namespace ballast
