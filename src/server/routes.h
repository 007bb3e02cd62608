#pragma once

#include <atomic>
#include <boost/asio/thread_pool.hpp>

#include "server/access.h"
#include "server/http.h"
#include "server/served_model.h"

namespace ballast {

// Checks each request's access, and hands it to its route.
class Routes : public HttpHandler {
 public:
  explicit Routes(AccessRules access) : access_(std::move(access)) {}

  // Once, from any thread.
  void attach(ServedModel model);
  // Returns when no route is using the model any more.
  void stop();

  void admit(const HttpRequest& head) const override;
  void handle(HttpRequest request, const std::shared_ptr<Responder>& responder) override;

 private:
  const AccessRules access_;
  ServedModel model_;
  std::atomic<bool> attached_{false};

  // Parsing and tokenizing stay off the I/O thread. Large requests take turns on a thread of their own, so
  // that they neither hold up small ones nor add up their memory.
  boost::asio::thread_pool small_requests_{1};
  boost::asio::thread_pool large_requests_{1};
};

}  // namespace ballast
