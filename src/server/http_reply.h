#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "server/http.h"

namespace ballast {

// Where a reply's bytes go.
class ReplyChannel {
 public:
  virtual ~ReplyChannel() = default;
  virtual void write(std::string_view bytes) = 0;
};

struct ReplyFraming {
  bool keep_alive = true;
  bool chunked = true;  // false for HTTP/1.0, where a stream ends with its connection
  bool head_only = false;
};

// Turns a reply into the bytes of HTTP/1.1. It may outlive its channel, once it is over.
class HttpReply : public Responder, public std::enable_shared_from_this<HttpReply> {
 public:
  using Post = std::function<void(std::function<void()>)>;

  HttpReply(ReplyChannel& channel, ReplyFraming framing, Post post);

  void post(std::function<void()> task) override;
  void respond(int status, std::string_view body, std::string_view content_type) override;
  void begin_events() override;
  void send_event(std::string_view data) override;
  void end_events() override;
  void fail(const ApiError& error) override;
  void on_over(std::function<void()> callback) override;

  // Runs `task`, and sends the client what it throws.
  void guard(const std::function<void()>& task);

  // Nothing more is written.
  void close();
  bool is_over() const { return channel_ == nullptr; }
  bool keeps_alive() const { return framing_.keep_alive; }

 private:
  void write(std::string_view bytes);
  void write_head(int status, std::string_view content_headers);

  ReplyChannel* channel_;
  const ReplyFraming framing_;
  const Post post_;
  std::function<void()> on_over_;
  bool streaming_ = false;
};

}  // namespace ballast
