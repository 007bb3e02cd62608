#include "server/http_listener.h"

#include <fcntl.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <future>
#include <optional>
#include <set>
#include <thread>

#include "base/log.h"
#include "server/http_reply.h"
#include "server/limits.h"

namespace ballast {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr size_t kReadBytes = 16 << 10;

class Connection;

// What a listener's connections share.
struct Site {
  HttpHandler& handler;
  Entrance entrance;
  std::chrono::milliseconds patience;
  // Shared, because replies may be posted to from other threads after the listener is gone.
  std::shared_ptr<asio::io_context> io = std::make_shared<asio::io_context>(1);
  std::set<std::shared_ptr<Connection>> connections;
};

// Rank processes must not inherit sockets: they would hold the port, and keep clients waiting.
void close_on_exec(int descriptor) { fcntl(descriptor, F_SETFD, FD_CLOEXEC); }

// Reads a request, writes its reply, and starts over.
class Connection : public std::enable_shared_from_this<Connection>, private ReplyChannel {
 public:
  Connection(tcp::socket socket, Site& site) : socket_(std::move(socket)), deadline_(*site.io), site_(site) {
    close_on_exec(socket_.native_handle());
    error_code ignored;
    std::ignore = socket_.set_option(tcp::no_delay(true), ignored);
    std::ignore = socket_.non_blocking(true, ignored);
  }

  void read_head() {
    reply_.reset();
    parser_.emplace();
    parser_->header_limit(kMaxHeaderBytes);
    parser_->body_limit(kMaxBodyBytes);
    set_deadline();
    http::async_read_header(socket_, inbox_, *parser_, then(&Connection::on_head));
  }

  bool is_idle() const { return !writing_ && (reply_ ? reply_->is_over() : !parser_->is_header_done()); }

  void shut_down() {
    if (reply_) reply_->fail({503, "the server is shutting down"});
    std::ignore = flush();
    close();
  }

 private:
  using Step = void (Connection::*)(error_code);

  // The completion handler for every operation. It does nothing once the connection has closed.
  struct Continuation {
    std::shared_ptr<Connection> connection;
    Step step;

    void operator()(error_code error = {}, size_t /*bytes*/ = 0) const {
      if (error != asio::error::operation_aborted && connection->socket_.is_open()) {
        ((*connection).*step)(error);
      }
    }
  };

  Continuation then(Step step) { return {shared_from_this(), step}; }

  void on_head(error_code error) {
    if (error) return on_read_error(error);
    const auto& head = parser_->get();
    const std::string_view target = head.target();
    request_ = {.method = head.method() == http::verb::head ? "GET" : head.method_string(),
                .path = std::string(target.substr(0, target.find('?'))),
                .authorization = head[http::field::authorization],
                .host = head[http::field::host],
                .origin = head[http::field::origin],
                .entrance = site_.entrance};
    try {
      site_.handler.admit(request_);
    } catch (const std::exception& refusal) {
      return open_reply().fail(ApiError::from(refusal));
    }
    if (parser_->is_done()) return on_body({});
    set_deadline();
    if (boost::beast::iequals(head[http::field::expect], "100-continue")) {
      write("HTTP/1.1 100 Continue\r\n\r\n");
    }
    // Beast reads no more at a time than the buffer has room for.
    inbox_.reserve(kReadBytes);
    http::async_read(socket_, inbox_, *parser_, then(&Connection::on_body));
  }

  void on_body(error_code error) {
    if (error) return on_read_error(error);
    request_.body = std::move(parser_->get().body());
    open_reply().guard([&] { site_.handler.handle(std::move(request_), reply_); });
    watch_client();
  }

  void on_read_error(error_code error) {
    const bool malformed = error.category() == make_error_code(http::error::bad_method).category() &&
                           error != http::error::end_of_stream && error != http::error::partial_message;
    if (error == http::error::body_limit) {
      open_reply().fail({413, fmt::format("the body is larger than {} MiB", kMaxBodyBytes >> 20)});
    } else if (error == http::error::header_limit) {
      open_reply().fail({431, fmt::format("the headers are larger than {} KiB", kMaxHeaderBytes >> 10)});
    } else if (malformed) {
      open_reply().fail({400, "the request is not valid HTTP: " + error.message()});
    } else {
      close();
    }
  }

  HttpReply& open_reply() {
    clear_deadline();
    const auto& head = parser_->get();
    const bool chunked = head.version() >= 11;
    const ReplyFraming framing{.keep_alive = chunked && parser_->is_done() && parser_->keep_alive(),
                               .chunked = chunked,
                               .head_only = head.method() == http::verb::head};
    const auto post = [io = std::weak_ptr(site_.io)](std::function<void()> task) {
      if (const auto running = io.lock()) asio::post(*running, std::move(task));
    };
    reply_ = std::make_shared<HttpReply>(static_cast<ReplyChannel&>(*this), framing, post);
    return *reply_;
  }

  // A client that has left shows only by its socket's becoming readable.
  void watch_client() { socket_.async_wait(tcp::socket::wait_read, then(&Connection::on_client_activity)); }

  void on_client_activity(error_code error) {
    if (!reply_ || reply_->is_over()) return;
    // What the client sends ahead is its next request.
    inbox_.commit(socket_.read_some(inbox_.prepare(kReadBytes), error));
    if (error && error != asio::error::would_block) return close();
    if (inbox_.size() < kMaxHeaderBytes) watch_client();
  }

  // Writing waits for the tasks already queued, so the tokens that arrived together cost one system call.
  void write(std::string_view bytes) override {
    outbox_ += bytes;
    if (!std::exchange(writing_, true)) asio::post(*site_.io, then(&Connection::on_writable));
  }

  error_code flush() {
    error_code error;
    while (sent_ < outbox_.size() && !error)
      sent_ += socket_.write_some(asio::buffer(outbox_) + sent_, error);
    if (sent_ > outbox_.size() / 2) outbox_.erase(0, std::exchange(sent_, 0));
    return error;
  }

  void on_writable(error_code error) {
    error = flush();
    if (error == asio::error::would_block) {
      set_deadline();
      return socket_.async_wait(tcp::socket::wait_write, then(&Connection::on_writable));
    }
    if (error) return close();
    writing_ = false;
    if (!reply_) return;
    clear_deadline();
    if (reply_->is_over()) after_reply();
  }

  void after_reply() {
    error_code ignored;
    std::ignore = socket_.cancel(ignored);
    outbox_.shrink_to_fit();
    if (reply_->keeps_alive()) return read_head();
    // Closing on unread input would reset the connection, and the client could lose the reply.
    std::ignore = socket_.shutdown(tcp::socket::shutdown_send, ignored);
    set_deadline();
    discard_input({});
  }

  void discard_input(error_code error) {
    if (error) return close();
    socket_.async_read_some(inbox_.prepare(kReadBytes), then(&Connection::discard_input));
  }

  void set_deadline() {
    deadline_.expires_after(site_.patience);
    deadline_.async_wait(then(&Connection::on_deadline));
  }

  void clear_deadline() { deadline_.expires_at(asio::steady_timer::time_point::max()); }

  void on_deadline(error_code /*error*/) {
    if (deadline_.expiry() <= asio::steady_timer::clock_type::now()) close();
  }

  void close() {
    if (reply_) reply_->close();
    clear_deadline();
    error_code ignored;
    std::ignore = socket_.close(ignored);
    site_.connections.erase(shared_from_this());
  }

  tcp::socket socket_;
  asio::steady_timer deadline_;
  Site& site_;
  boost::beast::flat_buffer inbox_;
  std::optional<http::request_parser<http::string_body>> parser_;
  HttpRequest request_;
  std::shared_ptr<HttpReply> reply_;
  std::string outbox_;
  size_t sent_ = 0;  // of the outbox
  bool writing_ = false;
};

tcp::acceptor listen_on(asio::io_context& io, const std::string& host, int port) {
  if (port < 0 || port > 65535) fail("the port must be from 0 to 65535, not {}", port);
  try {
    tcp::acceptor acceptor(io, tcp::resolver(io).resolve(host, std::to_string(port)).begin()->endpoint());
    close_on_exec(acceptor.native_handle());
    return acceptor;
  } catch (const boost::system::system_error& error) {
    fail("cannot listen on {} port {}: {}", printable(host), port, error.code().message());
  }
}

}  // namespace

class HttpListener::Acceptor {
 public:
  Acceptor(const std::string& host, const Port& port, HttpHandler& handler,
           std::chrono::milliseconds patience)
      : site_{handler, port.entrance, patience},
        acceptor_(listen_on(*site_.io, host, port.number)),
        endpoint_(acceptor_.local_endpoint()),
        pause_(*site_.io) {
    accept();
    thread_ = std::jthread([this] { site_.io->run(); });
  }

  const tcp::endpoint& endpoint() const { return endpoint_; }

  bool is_idle() {
    std::promise<bool> answer;
    asio::post(*site_.io,
               [&] { answer.set_value(std::ranges::all_of(site_.connections, &Connection::is_idle)); });
    return answer.get_future().get();
  }

  void stop() {
    if (!thread_.joinable()) return;
    asio::post(*site_.io, [this] {
      acceptor_.close();
      for (const auto& connection : std::exchange(site_.connections, {})) connection->shut_down();
      site_.io->stop();
    });
    thread_.join();
  }

 private:
  void accept() {
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      if (error) {
        // Such as having no descriptor left, which trying again at once would not mend.
        log_warning("cannot accept a connection: {}", error.message());
        pause_.expires_after(std::chrono::seconds(1));
        return pause_.async_wait([this](error_code) { accept(); });
      }
      const auto connection = std::make_shared<Connection>(std::move(socket), site_);
      site_.connections.insert(connection);
      connection->read_head();
      accept();
    });
  }

  Site site_;
  tcp::acceptor acceptor_;
  tcp::endpoint endpoint_;
  asio::steady_timer pause_;
  std::jthread thread_;
};

HttpListener::HttpListener(const std::string& host, const Port& port, HttpHandler& handler,
                           std::chrono::milliseconds patience)
    : acceptor_(std::make_unique<Acceptor>(host, port, handler, patience)) {}

// NOLINTNEXTLINE(bugprone-exception-escape): only a failure to allocate or to join could throw.
HttpListener::~HttpListener() { stop(); }

int HttpListener::port() const { return acceptor_->endpoint().port(); }

std::string HttpListener::url() const {
  const asio::ip::address address = acceptor_->endpoint().address();
  if (address.is_v6()) {
    return fmt::format("http://[{}]:{}", address.is_unspecified() ? "::1" : address.to_string(), port());
  }
  return fmt::format("http://{}:{}", address.is_unspecified() ? "127.0.0.1" : address.to_string(), port());
}

bool HttpListener::is_idle() const { return acceptor_->is_idle(); }

void HttpListener::stop() { acceptor_->stop(); }

}  // namespace ballast
