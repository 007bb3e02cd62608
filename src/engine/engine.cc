#include "engine/engine.h"

#include <algorithm>
#include <cmath>

#include "base/numbers.h"

namespace ballast {
namespace {

Generated from_pick(Token token) { return token < 0 ? not_finite() : Generated{{token}}; }

}  // namespace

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

void Engine::start() {
  if (!left_running_) start_ = Clock::now();
  if (backend_.can_pick()) offer_picks();
  backend_.start(step_->batch);
}

Engine::Tokens Engine::catch_up() {
  if (!left_running_) return {};
  drawn_.clear();
  std::ranges::transform(backend_.finish().picked, std::back_inserter(drawn_), from_pick);
  if (*left_running_ != 0) guess_price_.record(*left_running_, 0, seconds_since(start_));
  start_ = Clock::now();
  left_running_.reset();
  Tokens tokens;
  scheduler_.record_deferred(drawn_, tokens);
  return tokens;
}

bool Engine::can_leave_running() const {
  return backend_.starts_at_once(step_->batch) && std::ranges::all_of(step_->batch.picks, &Pick::is_wanted) &&
         scheduler_.can_defer(guess_price_.get(step_->decoding));
}

Engine::Tokens Engine::finish(bool any_rank_reads_prompt, const std::function<void()>& fetch_masks) {
  if (!any_rank_reads_prompt && can_leave_running()) {
    scheduler_.defer();
    left_running_ = step_->decoding;
    return {};
  }
  const StepResults results = backend_.finish();
  if (std::ranges::any_of(step_->draws, &Scheduler::Draw::lacks_mask)) fetch_masks();
  drawn_.resize(results.logits.size());
  team_.run(drawn_.size(), [&](size_t output, int member) {
    const float* const logits = results.logits[output];
    drawn_[output] = logits == nullptr ? from_pick(results.picked[output])
                                       : draw(step_->draws[output],
                                              {logits, static_cast<size_t>(program_.vocabulary)}, member);
  });
  learn_pace(seconds_since(start_), any_rank_reads_prompt);

  Tokens tokens;
  scheduler_.record(drawn_, tokens);
  return tokens;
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
