#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "cluster/messages.h"
#include "cluster/timeouts.h"

namespace zmq {
class context_t;
class socket_t;
}  // namespace zmq

namespace ballast {

// How a rank finds its group.
struct RankAddress {
  RankId rank{};
  std::string endpoint;
  Timeouts timeouts;
  int shared_memory = -1;                   // a descriptor, for ranks on the front end's host
  std::string key;                          // of the launch, for ranks under mpirun
  std::shared_ptr<zmq::context_t> context;  // the front end's, if the rank is one of its threads

  bool is_remote() const { return !key.empty(); }
};

// A rank's end of its connection to the front end. One thread uses it. Its calls throw once the front end
// has closed it.
class RankLink {
 public:
  static constexpr std::chrono::milliseconds kForever{-1};

  explicit RankLink(const RankAddress& address);
  ~RankLink();

  void send(const Report& report);
  std::optional<Command> receive(std::chrono::milliseconds timeout);

 private:
  std::shared_ptr<zmq::context_t> context_;
  std::unique_ptr<zmq::socket_t> socket_;
};

}  // namespace ballast
