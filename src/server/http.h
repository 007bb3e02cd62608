#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/ids.h"
#include "server/api_error.h"

// HTTP as the routes see it.
namespace ballast {

// What one of the server's ports is for.
struct Entrance {
  std::optional<RankId> rank;  // or any
  bool metrics_only = false;
};

struct Port {
  int number = 0;  // 0 picks a free one
  Entrance entrance;
};

inline constexpr std::string_view kJsonType = "application/json";

// A header that was not sent is empty.
struct HttpRequest {
  std::string method;  // HEAD arrives as GET
  std::string path;    // without the query
  std::string authorization;
  std::string host;
  std::string origin;
  std::string body;
  Entrance entrance;
};

// The reply to one request: one document, or a stream of events. Once it has ended or been abandoned,
// calls do nothing. Only post() may be called off the I/O thread.
class Responder {
 public:
  virtual ~Responder() = default;

  // Runs `task` on the I/O thread if the reply is still open by then. What it throws goes to fail().
  virtual void post(std::function<void()> task) = 0;

  virtual void respond(int status, std::string_view body, std::string_view content_type) = 0;

  virtual void begin_events() = 0;
  virtual void send_event(std::string_view data) = 0;
  virtual void end_events() = 0;

  // Ends the reply with an error: as its status, or as its last event.
  virtual void fail(const ApiError& error) = 0;

  // `callback` runs once, when the reply is over: it has ended or failed, or the client has left.
  virtual void on_over(std::function<void()> callback) = 0;
};

// Both methods run on the I/O thread, and what they throw is sent to the client.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  // Sees a request before its body is read.
  virtual void admit(const HttpRequest& head) const = 0;
  virtual void handle(HttpRequest request, const std::shared_ptr<Responder>& responder) = 0;
};

}  // namespace ballast
