#pragma once

#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "base/descriptor.h"
#include "cluster/rank_link.h"

namespace ballast {

// Any thread may send. Every rank gets broadcasts in the same order.
class CommandSender {
 public:
  virtual ~CommandSender() = default;
  virtual void send(RankId rank, const Command& command) = 0;
  virtual void broadcast(const Command& command) = 0;
};

// The front end's hold on its ranks: a thread if there is one, else child processes. No network port is
// opened.
class RankGroup final : public CommandSender {
 public:
  // Called on the group's own thread. A rank that dies or falls silent is reported as Failed.
  using Listener = std::function<void(RankId, Report&)>;
  using RankMain = void (*)(const RankAddress&);

  explicit RankGroup(int ranks);
  ~RankGroup() override { stop(); }

  // A rank takes commands once it has said Hello.
  void start(RankMain rank_main, Listener listener);
  // For the listener of several ranks: kills them, drops what was on its way to or from them, and starts
  // others.
  void restart() { restarting_ = true; }
  // The listener is not called after this.
  void stop();

  void send(RankId rank, const Command& command) override { post({rank, encode(command)}); }
  void broadcast(const Command& command) override { post({std::nullopt, encode(command)}); }

 private:
  struct Letter {
    std::optional<RankId> rank;  // or all
    std::string bytes;
  };

  void post(Letter letter);
  void deliver(zmq::socket_t& socket);
  void supervise(const std::stop_token& stop, RankMain rank_main, const Listener& listener);

  int ranks_;
  bool restarting_ = false;
  Descriptor wakeup_;
  std::mutex mutex_;
  std::vector<Letter> outbox_;
  std::jthread thread_;
};

}  // namespace ballast
