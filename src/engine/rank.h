#pragma once

#include <optional>

#include "cluster/rank_link.h"
#include "engine/background_fill.h"
#include "engine/engine.h"
#include "engine/expert_store.h"
#include "engine/share_keeper.h"

namespace ballast {

// A rank's main loop. It obeys the front end, and steps in lockstep with the other ranks while any has work.
class Rank {
 public:
  // `cores` are those that the process may use.
  Rank(const RankSetup& setup, const BackendSetup& parts, Backend& backend, RankLink& link,
       std::vector<int> cores);

  // Loads the weights, reports Ready, and serves until the link or the exchange throws.
  [[noreturn]] void serve();

 private:
  // What the ranks tell each other at the start of a step.
  struct Header {
    StepSize size;
    bool busy = false;
    bool decodes = false;
    bool reads_prompt = false;
    uint64_t wakes = 0;
    uint64_t commits = 0;
  };

  void load();
  // Every rank gets every Wake, so one that steps for a new Wake can count on the others to follow.
  bool must_step() const { return group_.busy || wakes_ > group_.wakes; }
  void obey(Command& command);
  void agree(Scheduler::Step& step);
  void step();
  void report_work();
  bool stage(Clock::duration patience);  // whether there was anything to do

  const RankSetup& setup_;
  const BackendSetup& parts_;
  Backend& backend_;
  RankLink& link_;
  std::vector<int> cores_;
  Engine engine_;
  ExpertStore experts_;
  ShareKeeper shares_;

  uint64_t wakes_ = 0;
  uint64_t commits_ = 0;
  Header group_;  // as last agreed: the least of the counters, and whether any rank set each flag
  std::vector<Header> headers_;
  std::vector<Exchange::Transfer> transfers_;

  std::optional<BackgroundFill> staging_;
  Clock::duration staging_time_{};  // that it may still take; negative when it has overrun
  report::Work work_;
  std::vector<uint64_t> reported_tokens_;
  Clock::time_point last_work_report_;
};

}  // namespace ballast
