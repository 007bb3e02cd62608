#pragma once

#include <memory>

#include "app/deployment.h"
#include "server/api_server.h"
#include "server/balancer_view.h"

namespace ballast {

// A deployment behind the HTTP API. It answers once the constructor has returned.
class Server {
 public:
  explicit Server(const ServeOptions& options, std::function<void()> on_failure = [] {});
  ~Server() { api_.stop(); }

  std::string url() const { return api_.url(); }
  Deployment& deployment() { return *deployment_; }

 private:
  ApiServer api_;
  std::unique_ptr<Deployment> deployment_;
  std::unique_ptr<ModelText> text_;
  std::unique_ptr<BalancerView> balancer_;
};

// Until SIGINT or SIGTERM. Throws Error if a rank is lost.
void serve(const ServeOptions& options);

}  // namespace ballast
