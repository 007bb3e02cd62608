#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "cluster/messages.h"

namespace zmq {
class context_t;
class socket_t;
}  // namespace zmq

namespace ballast {

// How a rank finds its group.
struct RankAddress {
  RankId rank{};
  std::string endpoint;
  int shared_memory = -1;                   // a descriptor
  std::shared_ptr<zmq::context_t> context;  // the front end's, if the rank is one of its threads
};

// A rank's end of its connection to the front end. One thread uses it. Its calls throw once the front end
// has closed it.
class RankLink {
 public:
  static constexpr std::chrono::milliseconds kForever{-1};

  // Connects, and says Hello.
  explicit RankLink(const RankAddress& address);
  ~RankLink();

  void send(const Report& report);
  std::optional<Command> receive(std::chrono::milliseconds timeout);

 private:
  std::shared_ptr<zmq::context_t> context_;
  std::unique_ptr<zmq::socket_t> socket_;
};

}  // namespace ballast
