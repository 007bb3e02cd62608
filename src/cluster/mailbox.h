#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "base/descriptor.h"
#include "cluster/messages.h"

namespace ballast {

// Any thread may send. Every rank gets broadcasts in the same order.
class CommandSender {
 public:
  virtual ~CommandSender() = default;
  virtual void send(RankId rank, const Command& command) = 0;
  virtual void broadcast(const Command& command) = 0;
};

// Keeps commands until the thread that owns the ranks' socket takes them.
class Mailbox final : public CommandSender {
 public:
  struct Letter {
    std::optional<RankId> rank;  // or all
    std::string bytes;
  };

  Mailbox();

  void send(RankId rank, const Command& command) override { post({rank, encode(command)}); }
  void broadcast(const Command& command) override { post({std::nullopt, encode(command)}); }

  // Readable from ring() or a new letter until take().
  int bell() const { return bell_.get(); }
  void ring() const;
  std::vector<Letter> take();

 private:
  void post(Letter letter);

  Descriptor bell_;
  std::mutex mutex_;
  std::vector<Letter> letters_;
};

}  // namespace ballast
