#pragma once

#include <atomic>
#include <boost/asio/thread_pool.hpp>

#include "server/access.h"
#include "server/completion.h"
#include "server/served_model.h"

namespace ballast {

// Checks each request's access, and hands it to its route.
class Routes : public HttpHandler {
 public:
  Routes(AccessRules access, size_t most_sequences);

  // Each once, from any thread. The first lets /health follow the loading.
  void watch(const Generator& generator) { watched_ = &generator; }
  void attach(ServedModel model);
  // From now on, only requests that have begun are served.
  void refuse_more() { draining_ = true; }
  // Returns when no route is using the model any more.
  void stop();

  void admit(const HttpRequest& head) const override;
  void handle(HttpRequest request, const std::shared_ptr<Responder>& responder) override;

 private:
  void show_health(bool in_full, Responder& responder) const;

  const AccessRules access_;
  ServedModel model_;
  std::atomic<const Generator*> watched_{nullptr};
  std::atomic<bool> attached_{false};
  std::atomic<bool> draining_{false};
  std::atomic<bool> stopped_{false};
  CompletionServices completions_;
  Quota unread_bytes_;

  // Parsing and tokenizing stay off the I/O thread. Large requests take turns on a thread of their own, so
  // that they neither hold up small ones nor add up their memory.
  boost::asio::thread_pool small_requests_{4};
  boost::asio::thread_pool large_requests_{1};
  // Compiling a grammar can take seconds, which neither other requests nor running replies should wait for.
  boost::asio::thread_pool compilers_{4};
  boost::asio::thread_pool masks_{4};
};

}  // namespace ballast
