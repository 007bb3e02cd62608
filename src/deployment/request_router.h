#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>

#include "base/clock.h"
#include "cluster/generator.h"
#include "cluster/mailbox.h"
#include "deployment/prefix_memory.h"

namespace ballast {

// Gives each request to the rank where it will wait least, and passes its tokens back. It keeps them too, so
// that a request can go on where it was if the ranks are started again. It begins paused.
class RequestRouter {
 public:
  explicit RequestRouter(CommandSender& sender) : sender_(sender) {}

  RequestId submit(Generation generation, std::optional<RankId> rank, Generator::OnToken on_token);
  void cancel(RequestId request);
  void allow(RequestId request, TokenMask mask);
  size_t held() const;

  // These are for one thread.
  void pass_on(report::Tokens& tokens);
  // Holds the requests. `lost` says that one of those running may have been the cause.
  void pause(bool lost);
  void resume(int ranks, size_t cached_pages);
  // Fails the requests that have been held since before this.
  void expire(Clock::time_point held_before, const std::string& reason);
  // Fails all requests, and those to come.
  void close(const std::string& reason);

 private:
  using Callback = std::shared_ptr<Generator::OnToken>;
  struct Open {
    Callback on_token;
    Generation rest;  // its prompt has gained the tokens so far
    std::optional<RankId> wanted_rank;
    Clock::time_point held_since;
    std::optional<RankId> rank;  // none while it is held
    size_t unread = 0;           // prompt tokens, until its first token comes
    int tokens = 0;              // since it was last sent
    int losses = 0;              // of ranks, since it last ran for a while
  };
  using Requests = std::map<RequestId, Open>;
  struct Destination {
    PrefixMemory prefixes;
    size_t requests = 0;
    size_t unread = 0;
  };

  RankId choose(const Open& open, std::span<const uint64_t> pages) const;
  void send(Requests::iterator request, std::span<const uint64_t> pages);
  void try_next_suspect();
  Open remove(Requests::iterator request);
  void fail_those(const std::function<bool(const Open&)>& fails, const Generated& error);

  CommandSender& sender_;
  mutable std::mutex mutex_;
  std::vector<Destination> ranks_;  // none while paused
  Requests open_;
  std::deque<RequestId> suspects_;  // they run one at a time, and the first is running
  uint64_t last_request_ = 0;
  std::string failure_;
};

}  // namespace ballast
