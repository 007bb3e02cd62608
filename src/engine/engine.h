#pragma once

#include <vector>

#include "engine/sampler.h"
#include "engine/scheduler.h"

namespace ballast {

// Turns one rank's requests into tokens, a step at a time: schedule, run, sample, record.
class Engine {
 public:
  using Tokens = std::vector<report::Tokens::Entry>;

  Engine(const Program& program, Backend& backend, ThreadTeam& team, const Capacity& capacity,
         const SchedulingRules& rules);

  Scheduler& scheduler() { return scheduler_; }

  // A step is plan(), start() and finish(). The caller fills in the batch's rank_sizes after the first.
  Scheduler::Step& plan(bool any_rank_decodes);
  void start();
  // The tokens of the step before, if that was left running. It must follow each plan(): after start() if
  // the back end starts at once, and otherwise before.
  Tokens catch_up();
  // Leaves the step running if the next can be planned and started without its tokens. `fetch_masks` is
  // called after the model has run, if a token to be drawn still lacks its mask.
  Tokens finish(bool any_rank_reads_prompt, const std::function<void()>& fetch_masks);

 private:
  void offer_picks();
  bool can_leave_running() const;
  std::optional<Generated> draw(const Scheduler::Draw& row, std::span<const float> logits, int member);
  void learn_pace(double seconds, bool any_rank_reads_prompt);

  const Program& program_;
  Backend& backend_;
  ThreadTeam& team_;
  double max_step_seconds_;
  Scheduler scheduler_;
  Scheduler::Step* step_ = nullptr;
  std::vector<Sampler> samplers_;
  std::vector<Shaper> shapers_;
  std::vector<std::optional<Generated>> drawn_;
  double prompt_allowance_ = 0;  // the arithmetic that fits in a step of max_step_seconds_
  GuessPrice guess_price_;
  Clock::time_point start_;          // when the device began its current step
  std::optional<int> left_running_;  // the sequences of that step
};

}  // namespace ballast
