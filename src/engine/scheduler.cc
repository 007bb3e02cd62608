#include "engine/scheduler.h"

#include <algorithm>

namespace ballast {
namespace {

// Prompts get this many rows in every step, however slow that makes it, so that they are never starved.
constexpr int kLeastPromptRows = 16;

}  // namespace

Scheduler::Scheduler(const Capacity& capacity, const SchedulingRules& rules, const Arithmetic& arithmetic)
    : capacity_(capacity),
      rules_(rules),
      arithmetic_(arithmetic),
      pages_(capacity.pages, rules.prefix_cache) {}

void Scheduler::submit(RequestId request, Generation generation) {
  Sequence& sequence = waiting_.emplace_back(request, std::move(generation));
  sequence.tokens.swap(sequence.generation.prompt);
  sequence.prompt_length = sequence.tokens.size();
  for (size_t at = 0; at < sequence.prompt_length && sequence.generation.shaping.penalizes(); ++at)
    sequence.tally[sequence.tokens[at]] += at + sequence.generation.made >= sequence.prompt_length ? 1 : 0;
}

bool Scheduler::allow(RequestId request, TokenMask& mask) {
  for (Sequences* sequences : {&running_, &waiting_}) {
    const auto found = std::ranges::find(*sequences, request, &Sequence::request);
    if (found == sequences->end()) continue;
    found->generation.mask = std::move(mask);
    found->sits_out = false;
    return true;
  }
  return false;
}

void Scheduler::cancel(RequestId request) {
  for (Sequences* sequences : {&running_, &waiting_}) {
    const auto found = std::ranges::find(*sequences, request, &Sequence::request);
    if (found == sequences->end()) continue;
    release_pages(*found);
    sequences->erase(found);
    return;
  }
}

int Scheduler::decoding() const {
  return static_cast<int>(std::ranges::count_if(running_, &Sequence::decodes));
}

Occupancy Scheduler::occupancy() const {
  return {static_cast<int>(running_.size()), static_cast<int>(waiting_.size()),
          capacity_.pages - static_cast<int>(pages_.available())};
}

void Scheduler::release_pages(Sequence& sequence) {
  pages_.release(sequence.table, sequence.computed_tokens(), sequence.generation.cache_salt);
  sequence.computed = 0;
  sequence.sits_out = false;
}

Scheduler::Step& Scheduler::schedule(double prompt_arithmetic, double guess_price) {
  StepBatch& batch = step_.batch;
  batch.tokens.clear();
  batch.runs.clear();
  batch.output_rows.clear();
  batch.page_copies.clear();
  step_.draws.clear();
  step_.guesses = step_.prompt_rows = 0;
  step_.arithmetic = 0;
  scheduled_.clear();
  ended_.clear();

  const bool preempted = make_room_to_decode();
  add_decodes(guess_price);
  for (auto sequence = running_.begin(); sequence != running_.end(); ++sequence) {
    if (sequence->reads_prompt() && has_room_for_prompt(prompt_arithmetic))
      add_prompt(sequence, prompt_arithmetic);
  }
  while (!preempted && !waiting_.empty() && std::ssize(running_) < rules_.max_sequences &&
         has_room_for_prompt(prompt_arithmetic)) {
    const auto next = waiting_.begin();
    // The tokens that are to be scored need their predecessors' logits.
    const size_t reusable = std::min<size_t>(next->tokens.size(), next->generation.first_scored) - 1;
    const auto cached =
        pages_.admit(next->table, next->tokens, reusable, next->generation.cache_salt, batch.page_copies);
    if (!cached) break;
    admit(next, *cached);
    add_prompt(next, prompt_arithmetic);
  }
  return step_;
}

void Scheduler::admit(Sequences::iterator sequence, size_t cached) {
  sequence->computed = cached;
  if (!sequence->admission) sequence->admission.emplace(cached, seconds_since(sequence->arrival));
  running_.splice(running_.end(), waiting_, sequence);
}

// When the pages run out, the newest sequences give theirs up and wait to be computed again.
bool Scheduler::make_room_to_decode() {
  const size_t before = running_.size();
  for (auto sequence = running_.begin(); sequence != running_.end();) {
    if (sequence->remaining() == 0 || pages_.grow(sequence->table, sequence->tokens.size())) {
      ++sequence;
      continue;
    }
    const auto newest = std::prev(running_.end());
    if (newest == sequence) ++sequence;
    release_pages(*newest);
    waiting_.splice(waiting_.begin(), running_, newest);
  }
  return running_.size() != before;
}

void Scheduler::add_decodes(double guess_price) {
  step_.decoding = decoding();
  std::vector<Token>& tokens = step_.batch.tokens;
  // Guesses take only rows that no sequence could need, and none while a prompt is being read.
  const int spare =
      step_.decoding == std::ssize(running_) && waiting_.empty() ? capacity_.outputs - step_.decoding : 0;
  for (auto sequence = running_.begin(); sequence != running_.end(); ++sequence) {
    if (!sequence->decodes()) continue;
    tokens.push_back(sequence->tokens.back());
    const size_t first_guess = tokens.size();
    const int most = std::min({rules_.speculative_tokens, sequence->remaining() - 1, spare - step_.guesses});
    // A guessed row would need the mask and the tally of a token that has not been drawn.
    const Generation& generation = sequence->generation;
    if (!generation.constrained && !generation.shaping.penalizes() && !sequence->awaits_token())
      sequence->guesser.guess(sequence->tokens, most, guess_price, tokens);
    if (!pages_.grow(sequence->table, sequence->tokens.size() + tokens.size() - first_guess))
      tokens.resize(first_guess);
    const int guesses = static_cast<int>(tokens.size() - first_guess);
    step_.guesses += guesses;
    add_run(sequence, 1 + guesses);
  }
}

bool Scheduler::has_room_for_prompt(double allowance) const {
  return step_.batch.size().rows < capacity_.rows && step_.batch.size().outputs < capacity_.outputs &&
         (step_.prompt_rows < kLeastPromptRows || step_.arithmetic + arithmetic_.per_token <= allowance);
}

void Scheduler::add_prompt(Sequences::iterator sequence, double allowance) {
  const auto rest = std::span(sequence->tokens).subspan(sequence->computed);
  const int most = std::min<int>(rest.size(), capacity_.rows - step_.batch.size().rows);
  const int spare_outputs = capacity_.outputs - step_.batch.size().outputs;
  int rows = 0;
  int outputs = 0;
  while (rows < most && outputs < spare_outputs && (rows == 0 || has_room_for_prompt(allowance))) {
    const size_t position = sequence->computed + rows;
    step_.arithmetic += arithmetic_.per_token + arithmetic_.per_attended_key * static_cast<double>(position);
    if (sequence->needs_output(position)) {
      ++outputs;
      if (position + 1 < sequence->tokens.size()) step_.arithmetic += arithmetic_.per_output;
    }
    ++step_.prompt_rows;
    step_.batch.tokens.push_back(rest[rows++]);
  }
  add_run(sequence, outputs);
}

// The run is the rows that have been added since the last one. The last `outputs` of them need logits.
void Scheduler::add_run(Sequences::iterator sequence, int outputs) {
  StepBatch& batch = step_.batch;
  const int first_row = batch.runs.empty() ? 0 : batch.runs.back().first_row + batch.runs.back().rows;
  const int end_row = batch.size().rows;
  batch.runs.push_back(
      {first_row, end_row - first_row, static_cast<int>(sequence->computed), sequence->table.pages});
  scheduled_.push_back(sequence);
  for (int output = 0; output < outputs; ++output) {
    batch.output_rows.push_back(end_row - outputs + output);
    const size_t position = sequence->computed + batch.runs.back().rows - outputs + output + 1;
    const bool is_given = position < sequence->tokens.size();
    step_.draws.push_back(
        {&sequence->generation, position, &sequence->tally,
         sequence->generation.made + static_cast<int>(position) - static_cast<int>(sequence->prompt_length),
         is_given ? std::optional(sequence->tokens[position]) : std::nullopt});
  }
}

Finish Scheduler::append(Sequence& sequence, const Generated& generated) const {
  if (generated.finish == Finish::error) return Finish::error;
  Generation& generation = sequence.generation;
  if (generated.in_prompt) return ++generation.first_scored, Finish::none;
  generation.first_scored = Generation::kNoScores;
  generation.mask.clear();
  sequence.tokens.push_back(generated.chosen.token);
  if (generation.shaping.penalizes()) ++sequence.tally[generated.chosen.token];
  if (rules_.speculative_tokens != 0) sequence.guesser.follow(sequence.tokens);
  if (std::ranges::count(sequence.generation.end_tokens, generated.chosen.token) != 0)
    return Finish::end_token;
  return sequence.remaining() == 0 ? Finish::length : Finish::none;
}

Finish Scheduler::accept(Sequence& sequence, Generated generated,
                         std::vector<report::Tokens::Entry>& reports) const {
  const Finish finish = generated.finish = append(sequence, generated);
  std::tie(generated.cached_tokens, generated.queued_seconds) = sequence.admission.value();
  reports.push_back({sequence.request, std::move(generated)});
  return finish;
}

void Scheduler::publish_or_end(Sequences& list, Sequences::iterator sequence, Finish finish) {
  if (finish == Finish::none)
    return pages_.publish(sequence->table, sequence->computed_tokens(), sequence->generation.cache_salt);
  // By a copy, since a step that has yet to start may refer to the table.
  PageTable table = sequence->table;
  pages_.release(table, sequence->computed_tokens(), sequence->generation.cache_salt);
  sequence->has_ended = true;
  ended_.splice(ended_.end(), list, sequence);
}

Finish Scheduler::record_run(size_t number, std::span<std::optional<Generated>> drawn, size_t first_output,
                             std::vector<report::Tokens::Entry>& reports) {
  const StepBatch& batch = step_.batch;
  Sequence& sequence = *scheduled_[number];
  const StepBatch::Run& run = batch.runs[number];
  sequence.computed = std::min(sequence.computed + run.rows, sequence.tokens.size());
  for (size_t output = first_output; std::optional<Generated>& generated : drawn) {
    if (!generated) {
      --sequence.computed;
      sequence.sits_out = true;
      break;
    }
    const bool in_prompt = generated->in_prompt;
    const Finish finish = accept(sequence, std::move(*generated), reports);
    const int next_row = batch.output_rows[output++] + 1;
    if (finish != Finish::none) return finish;
    if (in_prompt) continue;
    // A guessed row counts if the token that was really drawn before it is the guess.
    if (next_row == run.first_row + run.rows || batch.tokens[next_row] != sequence.tokens.back()) break;
    ++sequence.computed;
  }
  return Finish::none;
}

void Scheduler::record(std::span<std::optional<Generated>> drawn,
                       std::vector<report::Tokens::Entry>& reports) {
  const StepBatch& batch = step_.batch;
  for (size_t number = 0, end = 0; number < batch.runs.size(); ++number) {
    const size_t first = end;
    while (end < drawn.size() &&
           batch.output_rows[end] < batch.runs[number].first_row + batch.runs[number].rows)
      ++end;
    if (scheduled_[number]->has_ended) continue;
    const Finish finish = record_run(number, drawn.subspan(first, end - first), first, reports);
    publish_or_end(running_, scheduled_[number], finish);
  }
}

bool Scheduler::can_defer(double guess_price) const {
  return step_.prompt_rows == 0 && step_.guesses == 0 && std::ranges::none_of(scheduled_, [&](auto sequence) {
           return sequence->guesser.chance() > guess_price;
         });
}

void Scheduler::defer() {
  for (int output = 0; output < std::ssize(scheduled_); ++output) {
    Sequence& sequence = *scheduled_[output];
    if (sequence.has_ended) continue;
    ++sequence.computed;
    sequence.tokens.push_back(awaited_token(output));
    sequence.sits_out = sequence.remaining() == 0;
  }
}

// A sequence that ends here by an end token has a row in the next step, whose result is dropped.
void Scheduler::record_deferred(std::span<std::optional<Generated>> drawn,
                                std::vector<report::Tokens::Entry>& reports) {
  for (Sequences* list : {&running_, &waiting_}) {
    for (auto next = list->begin(); next != list->end();) {
      const auto sequence = next++;
      if (!sequence->awaits_token()) continue;
      const int output = awaited_token(sequence->tokens.back());
      sequence->tokens.pop_back();
      publish_or_end(*list, sequence, accept(*sequence, std::move(drawn[output]).value(), reports));
    }
  }
}

}  // namespace ballast
