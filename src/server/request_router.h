#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "cluster/rank_group.h"
#include "server/services.h"

namespace ballast {

// Gives each request to the rank that has fewest, and passes its tokens back.
class RequestRouter final : public Generator {
 public:
  RequestRouter(int ranks, CommandSender& sender);

  RequestId submit(Generation generation, std::function<void(Generated)> on_token) override;
  void cancel(RequestId request) override;
  std::vector<RankHealth> health() const override;

  // From one thread.
  void on_report(RankId rank, Report& report);

 private:
  using Callback = std::shared_ptr<std::function<void(Generated)>>;
  struct Open {
    RankId rank;
    Callback on_token;
  };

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
