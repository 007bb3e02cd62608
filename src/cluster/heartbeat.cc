#include "cluster/heartbeat.h"

#include <unistd.h>

#include "cluster/sockets.h"

namespace ballast {
namespace {

void beat(const std::stop_token& stop, const RankAddress& address, const Pulse& pulse) {
  const Timeouts& timeouts = address.timeouts;
  zmq::context_t context;
  zmq::socket_t socket = open_rank_socket(context, address, " heartbeat");
  if (address.is_remote()) {
    // A cut link closes no connection.
    socket.set(zmq::sockopt::heartbeat_ivl, static_cast<int>(timeouts.silence.count()));
    socket.set(zmq::sockopt::heartbeat_timeout, static_cast<int>(timeouts.silence.count()));
  }
  SocketMonitor monitor(context, socket, ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED);
  socket.connect(address.endpoint);

  std::vector watched{monitor.poll_item()};
  for (auto give_up = Clock::now() + timeouts.arrival(); !stop.stop_requested();) {
    const std::string bytes = encode(Report(pulse.read()));
    despite_signals([&] { return socket.send(zmq::buffer(bytes)); });
    despite_signals([&] { return zmq::poll(watched, timeouts.heartbeat()); });
    while (const auto event = monitor.next()) {
      if (event->kind == ZMQ_EVENT_DISCONNECTED) _exit(0);
      give_up = Clock::time_point::max();
    }
    if (Clock::now() > give_up) _exit(1);
  }
}

}  // namespace

Heartbeat::Heartbeat(const RankAddress& address, const Pulse& pulse)
    : thread_(beat, address, std::cref(pulse)) {}

}  // namespace ballast
