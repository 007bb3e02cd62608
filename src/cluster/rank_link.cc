#include "cluster/rank_link.h"

#include "cluster/sockets.h"

namespace ballast {

RankLink::RankLink(const RankAddress& address)
    : context_(address.context ? address.context : std::make_shared<zmq::context_t>()),
      socket_(std::make_unique<zmq::socket_t>(open_rank_socket(*context_, address, ""))) {
  socket_->connect(address.endpoint);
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
