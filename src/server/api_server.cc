#include "server/api_server.h"

#include "server/http_listener.h"
#include "server/limits.h"
#include "server/routes.h"

namespace ballast {

struct ApiServer::Parts {
  Parts(const AccessRules& access, int port)
      : routes(access), listener(access.host, port, routes, kClientPatience) {}

  Routes routes;
  HttpListener listener;
};

ApiServer::ApiServer(const AccessRules& access, int port) {
  check_exposure(access);
  parts_ = std::make_unique<Parts>(access, port);
}

ApiServer::~ApiServer() { stop(); }

int ApiServer::port() const { return parts_->listener.port(); }

std::string ApiServer::url() const { return parts_->listener.url(); }

void ApiServer::attach(ServedModel model) { parts_->routes.attach(std::move(model)); }

void ApiServer::stop() {
  parts_->listener.stop();
  parts_->routes.stop();
}

}  // namespace ballast
