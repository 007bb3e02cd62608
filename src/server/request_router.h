#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "cluster/rank_group.h"
#include "server/services.h"

namespace ballast {

// Gives each request to the rank that has fewest, and passes its tokens back. It keeps them too, so that a
// request can go on where it was if the ranks are started again.
class RequestRouter final : public Generator {
 public:
  RequestRouter(int ranks, CommandSender& sender);

  RequestId submit(Generation generation, std::function<void(Generated)> on_token) override;
  void cancel(RequestId request) override;
  std::vector<RankHealth> health() const override;

  // From one thread.
  void on_report(RankId rank, Report& report);
  // Holds the requests until all ranks are ready again.
  void on_restart();

 private:
  using Callback = std::shared_ptr<std::function<void(Generated)>>;
  struct Open {
    RankId rank;
    Callback on_token;
    Generation rest;  // its prompt has gained the tokens so far
    int losses = 0;   // of ranks, since its last token
  };

  bool all_ready() const;
  void close(std::map<RequestId, Open>::iterator request);
  void pass_on(report::Tokens::Entry& entry);

  CommandSender& sender_;
  mutable std::mutex mutex_;
  std::vector<RankHealth> health_;
  std::vector<int> open_counts_;  // by rank
  std::map<RequestId, Open> open_;
  uint64_t last_request_ = 0;
  std::string failure_;
};

}  // namespace ballast
