#include "cluster/sockets.h"

#include <array>
#include <cstring>

#include "base/error.h"

namespace ballast {
namespace {

struct KeyPair {
  KeyPair() {
    if (zmq_curve_keypair(shown.data(), secret.data()) != 0) fail_with_errno("cannot make a key");
  }

  std::array<char, 41> shown;
  std::array<char, 41> secret;
};

}  // namespace

zmq::socket_t open_socket(zmq::context_t& context, zmq::socket_type type) {
  zmq::socket_t socket(context, type);
  socket.set(zmq::sockopt::sndhwm, 0);
  socket.set(zmq::sockopt::rcvhwm, 0);
  socket.set(zmq::sockopt::linger, 0);
  return socket;
}

zmq::socket_t open_rank_socket(zmq::context_t& context, const RankAddress& address,
                               std::string_view purpose) {
  zmq::socket_t socket = open_socket(context, zmq::socket_type::dealer);
  socket.set(zmq::sockopt::routing_id, fmt::format("{}{}", index(address.rank), purpose));
  if (address.is_remote()) {
    const KeyPair own;
    socket.set(zmq::sockopt::curve_serverkey, address.key);
    socket.set(zmq::sockopt::curve_publickey, own.shown.data());
    socket.set(zmq::sockopt::curve_secretkey, own.secret.data());
  }
  return socket;
}

std::string require_fresh_key(zmq::socket_t& socket) {
  const KeyPair keys;
  socket.set(zmq::sockopt::curve_server, true);
  socket.set(zmq::sockopt::curve_secretkey, keys.secret.data());
  return keys.shown.data();
}

SocketMonitor::SocketMonitor(zmq::context_t& context, zmq::socket_t& watched, int kinds)
    : events_(open_socket(context, zmq::socket_type::pair)) {
  const std::string endpoint = fmt::format("inproc://monitor-{}", watched.handle());
  if (zmq_socket_monitor(watched.handle(), endpoint.c_str(), kinds) != 0) throw zmq::error_t();
  events_.connect(endpoint);
}

std::optional<SocketMonitor::Event> SocketMonitor::next() {
  zmq::message_t numbers;
  zmq::message_t endpoint;
  if (!receive_part(events_, numbers) || !receive_part(events_, endpoint)) return {};
  uint16_t kind = 0;
  int32_t descriptor = 0;
  std::memcpy(&kind, numbers.data(), sizeof kind);
  std::memcpy(&descriptor, numbers.data<char>() + sizeof kind, sizeof descriptor);
  return Event{kind, descriptor};
}

bool receive_part(zmq::socket_t& socket, zmq::message_t& part) {
  return despite_signals([&] { return socket.recv(part, zmq::recv_flags::dontwait); }).has_value();
}

}  // namespace ballast
