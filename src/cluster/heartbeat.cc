#include "cluster/heartbeat.h"

#include <condition_variable>

#include "cluster/sockets.h"

namespace ballast {

Heartbeat::Heartbeat(const RankAddress& address)
    : thread_([address](const std::stop_token& stop) {
        zmq::context_t context;
        zmq::socket_t socket = open_socket(context, zmq::socket_type::dealer);
        socket.set(zmq::sockopt::routing_id, std::to_string(index(address.rank)) + " heartbeat");
        socket.connect(address.endpoint);
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any never;
        do {
          despite_signals([&] { return socket.send(zmq::message_t(), zmq::send_flags::none); });
        } while (!never.wait_for(lock, stop, kHeartbeatInterval, [&] { return stop.stop_requested(); }));
      }) {}

}  // namespace ballast
