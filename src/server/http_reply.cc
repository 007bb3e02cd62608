#include "server/http_reply.h"

#include <boost/beast/http/status.hpp>
#include <utility>

namespace ballast {

HttpReply::HttpReply(ReplyChannel& channel, ReplyFraming framing, Post post)
    : channel_(&channel), framing_(framing), post_(std::move(post)) {}

void HttpReply::post(std::function<void()> task) {
  post_([self = shared_from_this(), task = std::move(task)] {
    if (!self->is_over()) self->guard(task);
  });
}

void HttpReply::guard(const std::function<void()>& task) {
  try {
    task();
  } catch (const std::exception& exception) {
    fail(ApiError::from(exception));
  }
}

void HttpReply::respond(int status, std::string_view body, std::string_view content_type) {
  write_head(status, fmt::format("Content-Type: {}\r\nContent-Length: {}\r\n", content_type, body.size()));
  if (!framing_.head_only) write(body);
  close();
}

void HttpReply::begin_events() {
  streaming_ = true;
  write_head(200,
             fmt::format("Content-Type: text/event-stream; charset=utf-8\r\nCache-Control: no-cache\r\n{}",
                         framing_.chunked ? "Transfer-Encoding: chunked\r\n" : ""));
}

void HttpReply::send_event(std::string_view data) {
  const std::string event = fmt::format("data: {}\n\n", data);
  write(framing_.chunked ? fmt::format("{:x}\r\n{}\r\n", event.size(), event) : event);
}

void HttpReply::end_events() {
  send_event("[DONE]");
  if (framing_.chunked) write("0\r\n\r\n");
  close();
}

void HttpReply::fail(const ApiError& error) {
  if (!streaming_) return respond(error.status(), error.json(), kJsonType);
  send_event(error.json());
  end_events();
}

void HttpReply::on_over(std::function<void()> callback) { on_over_ = std::move(callback); }

void HttpReply::close() {
  channel_ = nullptr;
  if (on_over_) std::exchange(on_over_, nullptr)();
}

void HttpReply::write(std::string_view bytes) {
  if (!is_over()) channel_->write(bytes);
}

void HttpReply::write_head(int status, std::string_view content_headers) {
  namespace http = boost::beast::http;
  const std::string_view reason = http::obsolete_reason(http::int_to_status(status));
  write(
      fmt::format("HTTP/1.1 {} {}\r\n{}{}{}X-Content-Type-Options: nosniff\r\nX-Frame-Options: DENY\r\n\r\n",
                  status, reason, content_headers,
                  status == 401                    ? "WWW-Authenticate: Bearer\r\n"
                  : status == 429 || status == 503 ? "Retry-After: 1\r\n"
                                                   : "",
                  framing_.keep_alive ? "" : "Connection: close\r\n"));
}

}  // namespace ballast
