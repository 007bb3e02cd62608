#pragma once

#include "cluster/rank_link.h"
#include "cluster/watched_exchange.h"
#include "engine/engine.h"
#include "engine/share_keeper.h"
#include "engine/stager.h"

namespace ballast {

// A rank's main loop. It obeys the front end, and steps in lockstep with the other ranks while any has work.
class Rank {
 public:
  struct Surroundings {
    RankLink& link;
    WatchedExchange& exchange;
    Stager::Options staging;
  };

  Rank(const RankSetup& setup, const BackendSetup& parts, Backend& backend, Surroundings surroundings);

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

  // Every rank gets every Wake, so one that steps for a new Wake can count on the others to follow.
  bool must_step() const { return group_.busy || wakes_ > group_.wakes; }
  void obey(Command& command);
  // Takes the masks that have come. Other commands wait for the end of the step.
  void fetch_masks(std::chrono::milliseconds patience);
  void agree(Scheduler::Step& step);
  void step();
  void switch_placement();
  void pass_on(Engine::Tokens tokens);
  void count_active_experts(bool of_decode_step);
  void catch_up();
  void report_work();

  const RankSetup& setup_;
  const BackendSetup& parts_;
  Backend& backend_;
  RankLink& link_;
  WatchedExchange& exchange_;
  Engine engine_;
  ExpertStore experts_;
  Stager stager_;
  ShareKeeper shares_;

  std::vector<Command> put_off_;
  uint64_t wakes_ = 0;
  uint64_t commits_ = 0;
  Header group_;  // as last agreed: the least of the counters, and whether any rank set each flag
  std::vector<Header> headers_;
  std::vector<Exchange::Transfer> transfers_;

  Effort effort_;
  uint64_t counted_active_ = 0;
  std::vector<uint64_t> reported_tokens_;
  Clock::time_point last_work_report_;
};

}  // namespace ballast
