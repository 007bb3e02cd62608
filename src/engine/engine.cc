#include "engine/engine.h"

#include <algorithm>
#include <cmath>

#include "base/numbers.h"

namespace ballast {

Engine::Engine(const Program& program, Backend& backend, ThreadTeam& team, const Capacity& capacity,
               const SchedulingRules& rules)
    : program_(program),
      backend_(backend),
      team_(team),
      max_step_seconds_(rules.max_step_seconds),
      scheduler_(capacity, rules, count_arithmetic(program)),
      samplers_(team.size()),
      shapers_(team.size()) {}

Scheduler::Step& Engine::plan(bool any_rank_decodes) {
  const int decoding = scheduler_.decoding();
  const bool hurried = (any_rank_decodes || decoding != 0) && std::isfinite(max_step_seconds_);
  step_ = &scheduler_.schedule(hurried ? prompt_allowance_ : INFINITY, guess_price_.get(decoding));
  return *step_;
}

// Logits that a device need not send to the host.
void Engine::offer_picks() {
  step_->batch.picks.clear();
  for (const Scheduler::Draw& row : step_->draws) {
    const Sampling& sampling = row.generation->sampling;
    step_->batch.picks.push_back(
        {row.generation->top_logprobs < 0 && Shaper::changes_nothing(*row.generation, row.made),
         sampling.temperature, sampling.top_k, sampling.top_p, sampling.min_p,
         random_fraction(sampling.seed, row.position)});
  }
}

std::optional<Generated> Engine::draw(const Scheduler::Draw& row, std::span<const float> logits, int member) {
  const Generation& generation = *row.generation;
  if (row.lacks_mask()) return {};
  Generated result =
      row.given ? Generated{.chosen = {*row.given}, .in_prompt = true}
                : samplers_[member].sample(shapers_[member].shape(logits, generation, *row.tally, row.made),
                                           generation.sampling, row.position);
  if (generation.top_logprobs < 0 || result.finish == Finish::error) return result;
  return samplers_[member].score(logits, std::move(result), generation.top_logprobs);
}

std::vector<report::Tokens::Entry> Engine::run(bool any_rank_reads_prompt,
                                               const std::function<void()>& fetch_masks) {
  const Clock::time_point start = Clock::now();
  if (backend_.can_pick()) offer_picks();
  const std::span<float* const> logits = backend_.run(step_->batch);
  if (std::ranges::any_of(step_->draws, &Scheduler::Draw::lacks_mask)) fetch_masks();
  drawn_.resize(logits.size());
  team_.run(logits.size(), [&](size_t output, int member) {
    if (logits[output] == nullptr) {
      const Token token = backend_.picked(output);
      return void(drawn_[output] = token < 0 ? not_finite() : Generated{{token}});
    }
    drawn_[output] =
        draw(step_->draws[output], {logits[output], static_cast<size_t>(program_.vocabulary)}, member);
  });
  learn_pace(seconds_since(start), any_rank_reads_prompt);

  std::vector<report::Tokens::Entry> reports;
  scheduler_.record(drawn_, reports);
  return reports;
}

void Engine::learn_pace(double seconds, bool any_rank_reads_prompt) {
  if (step_->prompt_rows != 0) {
    // A short step is mostly fixed costs, and says little about a full one unless it was late already.
    constexpr double kMargin = 0.9;
    const double fitting = step_->arithmetic * kMargin * max_step_seconds_ / seconds;
    if (fitting > prompt_allowance_ || seconds > kMargin * max_step_seconds_) prompt_allowance_ = fitting;
  } else if (!any_rank_reads_prompt && step_->decoding != 0) {
    guess_price_.record(step_->decoding, step_->guesses, seconds);
  }
}

}  // namespace ballast
