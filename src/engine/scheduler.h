#pragma once

#include <list>
#include <vector>

#include "base/clock.h"
#include "cluster/messages.h"
#include "engine/page_pool.h"
#include "engine/shaper.h"
#include "engine/speculation.h"

namespace ballast {

// Decides which tokens of which requests make up each step. It touches no device.
class Scheduler {
 public:
  // A row that needs a token drawn, or the prompt's next one scored.
  struct Draw {
    const Generation* generation;
    size_t position;
    const TokenTally* tally;
    int made;  // tokens generated before it
    std::optional<Token> given;

    bool lacks_mask() const { return !given && generation->constrained && generation->mask.empty(); }
  };

  struct Step {
    StepBatch batch;
    std::vector<Draw> draws;  // one for each output row
    int decoding = 0;         // sequences
    int guesses = 0;
    int prompt_rows = 0;
    double arithmetic = 0;  // of the prompt rows, in multiply-adds
  };

  Scheduler(const Capacity& capacity, const SchedulingRules& rules, const Arithmetic& arithmetic);

  void submit(RequestId request, Generation generation);
  void cancel(RequestId request);
  // Returns false, and leaves `mask` alone, if there is no such request. It may be called within a step.
  bool allow(RequestId request, TokenMask& mask);
  bool idle() const { return running_.empty() && waiting_.empty(); }
  int decoding() const;
  Occupancy occupancy() const;

  // Every decoding sequence gets a row, and prompts get about `prompt_arithmetic` of what remains. A guess
  // is tried if it is more likely than `guess_price`. The result lasts until the next call.
  Step& schedule(double prompt_arithmetic, double guess_price);

  // Takes the token drawn for each output row, and reports those that count. A sequence whose mask came too
  // late for a draw sits out until it is there.
  void record(std::span<std::optional<Generated>> drawn, std::vector<report::Tokens::Entry>& reports);

  // Whether the step has one row for each sequence, and none seems worth waiting for to guess from its token.
  bool can_defer(double guess_price) const;
  // In place of record(): the next step is scheduled with awaited tokens. After that one has been scheduled,
  // and before it is recorded or deferred, record_deferred() must be given what was drawn for this one.
  void defer();
  void record_deferred(std::span<std::optional<Generated>> drawn,
                       std::vector<report::Tokens::Entry>& reports);

  const PagePool& pages() const { return pages_; }

 private:
  struct Sequence {
    RequestId request;
    Generation generation;  // its prompt has moved to `tokens`
    std::vector<Token> tokens;
    size_t prompt_length = 0;
    size_t computed = 0;  // tokens whose keys and values are in the pages
    PageTable table;
    NgramGuesser guesser;
    TokenTally tally;  // if it has penalties
    bool sits_out = false;
    bool has_ended = false;
    Clock::time_point arrival = Clock::now();
    std::optional<std::pair<int, float>> admission;  // its first: the cached tokens, and the seconds queued

    int remaining() const { return generation.max_tokens - static_cast<int>(tokens.size() - prompt_length); }
    bool decodes() const {
      return tokens.size() > prompt_length && computed + 1 == tokens.size() && !sits_out;
    }
    bool awaits_token() const { return tokens.back() < 0; }
    bool reads_prompt() const { return !decodes() && !sits_out; }
    // Whether the row at this position needs logits.
    bool needs_output(size_t position) const {
      return position + 1 == tokens.size() ||
             (position + 1 >= size_t(generation.first_scored) && position + 1 < prompt_length);
    }
    std::span<const Token> computed_tokens() const { return std::span(tokens).first(computed); }
  };
  using Sequences = std::list<Sequence>;

  void release_pages(Sequence& sequence);
  bool make_room_to_decode();
  void add_decodes(double guess_price);
  void add_prompt(Sequences::iterator sequence, double allowance);
  void add_run(Sequences::iterator sequence, int outputs);
  bool has_room_for_prompt(double allowance) const;
  void admit(Sequences::iterator sequence, size_t cached);
  Finish record_run(size_t number, std::span<std::optional<Generated>> drawn, size_t first_output,
                    std::vector<report::Tokens::Entry>& reports);
  Finish append(Sequence& sequence, const Generated& generated) const;
  Finish accept(Sequence& sequence, Generated generated, std::vector<report::Tokens::Entry>& reports) const;
  void publish_or_end(Sequences& list, Sequences::iterator sequence, Finish finish);

  Capacity capacity_;
  SchedulingRules rules_;
  Arithmetic arithmetic_;
  PagePool pages_;
  Sequences running_;  // oldest first
  Sequences waiting_;
  Sequences ended_;  // kept while the step may refer to them
  Step step_;
  std::vector<Sequences::iterator> scheduled_;  // of each run
};

}  // namespace ballast
