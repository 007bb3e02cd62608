#pragma once

#include <memory>

#include "app/options.h"
#include "deployment/deployment.h"
#include "server/api_server.h"
#include "server/balancer_view.h"
#include "server/fastdeploy_view.h"

namespace ballast {

// A deployment behind the HTTP API. It answers once the constructor has returned.
class Server {
 public:
  explicit Server(const ServeOptions& options, std::function<void()> on_failure = [] {});
  ~Server() { api_.stop(); }

  std::string url() const { return api_.url(); }
  bool drain() { return api_.drain(); }
  Deployment& deployment() { return *deployment_; }

 private:
  void load(const ServeOptions& options, std::function<void()> on_failure);

  ApiServer api_;
  int model_layers_ = 0;
  std::unique_ptr<Deployment> deployment_;
  std::unique_ptr<ModelText> text_;
  std::unique_ptr<BalancerView> balancer_;
  std::unique_ptr<FastDeployView> fastdeploy_;
};

// Shows a bar if standard error is a terminal.
void wait_showing_progress(const Deployment& deployment);

// Until SIGINT, or until SIGTERM and the end of the open requests. Throws Error if the ranks are lost for
// good.
void serve(const ServeOptions& options);

}  // namespace ballast
