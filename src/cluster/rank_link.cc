#include "cluster/rank_link.h"

#include <unistd.h>

#include "base/host.h"
#include "cluster/sockets.h"

namespace ballast {

RankLink::RankLink(const RankAddress& address)
    : context_(address.context ? address.context : std::make_shared<zmq::context_t>()),
      socket_(std::make_unique<zmq::socket_t>(open_socket(*context_, zmq::socket_type::dealer))) {
  socket_->set(zmq::sockopt::routing_id, std::to_string(index(address.rank)));
  socket_->connect(address.endpoint);
  send(report::Hello{host_name(), getpid()});
}

RankLink::~RankLink() = default;

void RankLink::send(const Report& report) {
  const std::string bytes = encode(report);
  despite_signals([&] { return socket_->send(zmq::buffer(bytes)); });
}

std::optional<Command> RankLink::receive(std::chrono::milliseconds timeout) {
  zmq::message_t message;
  socket_->set(zmq::sockopt::rcvtimeo, static_cast<int>(timeout.count()));
  if (!despite_signals([&] { return socket_->recv(message); })) return std::nullopt;
  return decode_command(message.to_string_view());
}

}  // namespace ballast
