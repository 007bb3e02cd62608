#pragma once

#include <condition_variable>
#include <mutex>

#include "cluster/generator.h"
#include "cluster/watchdog.h"
#include "deployment/plan.h"

namespace ballast {

// What is known of each rank. One thread writes it, and any may read.
class Roster {
 public:
  ClusterStatus status() const;
  // Whether all ranks have ever been ready.
  bool has_served() const;
  // Calls `on_progress` with the fraction loaded until all ranks have been ready. Throws what ended them.
  void wait_until_ready(const std::function<void(double)>& on_progress) const;
  void throw_if_closed() const;

  void expect(const Plan& plan);
  void note(RankId rank, const Report& report);
  void note_silence(const std::function<bool(RankId)>& is_silent);
  void note_absent(std::vector<ClusterStatus::AbsentHost> hosts);
  void note_serving();
  void note_loss(const Loss& loss, const std::string& description);
  void note_trouble(const std::string& trouble);
  void close(const std::string& reason);

 private:
  void stop_serving(const std::string& trouble);

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  ClusterStatus status_;
  std::vector<double> loaded_;  // the fraction, by rank
  bool has_served_ = false;
  std::string failure_;
};

}  // namespace ballast
