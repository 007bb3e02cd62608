#pragma once

#include <zmq.hpp>

#include "cluster/rank_link.h"

namespace ballast {

// Its queues have no limit, so sending neither blocks nor drops.
zmq::socket_t open_socket(zmq::context_t& context, zmq::socket_type type);

// A rank's socket, ready to connect. The front end knows it by the rank's number followed by `purpose`.
zmq::socket_t open_rank_socket(zmq::context_t& context, const RankAddress& address, std::string_view purpose);

// Makes `socket` a CURVE server with a fresh key pair, and returns the public half. That never crosses these
// sockets and no handshake succeeds without it, so it is the launch's secret.
std::string require_fresh_key(zmq::socket_t& socket);

// Reports these events of a socket's connections.
class SocketMonitor {
 public:
  struct Event {
    int kind;
    int descriptor;
  };

  SocketMonitor(zmq::context_t& context, zmq::socket_t& watched, int kinds);

  zmq::pollitem_t poll_item() { return {events_.handle(), 0, ZMQ_POLLIN, 0}; }
  std::optional<Event> next();

 private:
  zmq::socket_t events_;
};

auto despite_signals(const auto& call) {
  while (true) {
    try {
      return call();
    } catch (const zmq::error_t& error) {
      if (error.num() != EINTR) throw;
    }
  }
}

// Returns false if none is waiting.
bool receive_part(zmq::socket_t& socket, zmq::message_t& part);

}  // namespace ballast
