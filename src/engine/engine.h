#pragma once

#include <vector>

#include "engine/sampler.h"
#include "engine/scheduler.h"

namespace ballast {

// Turns one rank's requests into tokens, a step at a time: schedule, run, sample, record.
class Engine {
 public:
  Engine(const Program& program, Backend& backend, ThreadTeam& team, const Capacity& capacity,
         const SchedulingRules& rules);

  Scheduler& scheduler() { return scheduler_; }

  // The caller then fills in the batch's rank_sizes.
  Scheduler::Step& plan(bool any_rank_decodes);
  // `fetch_masks` is called after the model has run, if a token to be drawn still lacks its mask.
  std::vector<report::Tokens::Entry> run(bool any_rank_reads_prompt,
                                         const std::function<void()>& fetch_masks);

 private:
  std::optional<Generated> draw(const Scheduler::Draw& row, std::span<const float> logits, int member);
  void offer_picks();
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
};

}  // namespace ballast
