#include "engine/scheduler.h"

#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <random>

#include "base/numbers.h"

namespace ballast {
namespace {

using Tokens = std::vector<Token>;
using Reports = std::vector<report::Tokens::Entry>;

// A model that mostly repeats itself, so that guesses are both right and wrong.
Token next_token(const Tokens& tokens) {
  uint64_t hash = 0;
  for (const Token token : tokens) hash = random_bits(hash, token);
  return hash % 8 != 0 && tokens.size() >= 5 ? tokens[tokens.size() - 5] : static_cast<Token>(hash / 8 % 7);
}

Tokens continuation(Tokens tokens, int count) {
  for (int i = 0; i < count; ++i) tokens.push_back(next_token(tokens));
  return {tokens.end() - count, tokens.end()};
}

// Its pages hold the tokens themselves, so any mix-up of pages changes its output.
class Simulation {
 public:
  Simulation(const Capacity& capacity, const SchedulingRules& rules)
      : scheduler(capacity, rules, {.per_token = 1}), capacity_(capacity), pages_(capacity.pages) {}

  const Scheduler::Step& step(double allowance = INFINITY, double price = 0.2) {
    const Scheduler::Step& step = scheduler.schedule(allowance, price);
    const StepBatch& batch = step.batch;
    EXPECT_LE(batch.size().rows, capacity_.rows);
    EXPECT_LE(batch.size().outputs, capacity_.outputs);
    Reports reports;
    auto earlier = deferred_;
    if (!earlier.empty()) scheduler.record_deferred(earlier, reports);
    for (const auto& copy : batch.page_copies) pages_.at(index(copy.to)) = pages_.at(index(copy.from));
    std::vector<std::optional<Generated>> drawn;
    for (const StepBatch::Run& run : batch.runs) {
      Tokens tokens;
      for (int position = 0; position < run.first_position + run.rows; ++position) {
        Token& cached = pages_.at(index(run.pages[position / kPageTokens]))[position % kPageTokens];
        const int row = run.first_row + position - run.first_position;
        if (row >= run.first_row) cached = resolve(batch.tokens[row]);
        tokens.push_back(cached);
        if (row < run.first_row || !std::ranges::binary_search(batch.output_rows, row)) continue;
        EXPECT_EQ(step.draws[drawn.size()].position, tokens.size());
        const Scheduler::Draw& draw = step.draws[drawn.size()];
        std::optional<Generated>& result = drawn.emplace_back();
        if (!draw.lacks_mask())
          result = {.chosen = {draw.given.value_or(next_token(tokens))}, .in_prompt = draw.given.has_value()};
      }
    }
    deferred_.clear();
    if (defers && scheduler.can_defer(price)) {
      scheduler.defer();
      deferred_ = drawn;
    } else {
      scheduler.record(drawn, reports);
    }
    for (const auto& [request, generated] : reports) {
      outputs[index(request)].push_back(generated.chosen.token);
      finishes[index(request)] = generated.finish;
    }
    return step;
  }

  // Returns how many prompt rows it took.
  int run(const Generation& generation) {
    scheduler.submit(RequestId{}, generation);
    int rows = 0;
    while (!scheduler.idle()) rows += step().prompt_rows;
    return rows;
  }

  Scheduler scheduler;
  std::map<size_t, Tokens> outputs;
  std::map<size_t, Finish> finishes;
  bool defers = false;
  int awaited = 0;

 private:
  Token resolve(Token token) {
    if (token >= 0) return token;
    ++awaited;
    return deferred_.at(awaited_token(token)).value().chosen.token;
  }

  std::vector<std::optional<Generated>> deferred_;
  Capacity capacity_;
  std::vector<std::array<Token, kPageTokens>> pages_;
};

TEST(Scheduler, OutputsDependOnThePromptAlone) {
  std::mt19937 random(0);
  int awaited = 0;
  for (int trial = 0; trial < 120; ++trial) {
    const int rows = 1 + random() % 80;
    const int sequences = 1 + random() % rows;
    const Capacity capacity{rows, std::min(rows, sequences + 5), static_cast<int>(4 + random() % 8)};
    Simulation simulation(capacity, {sequences, 0, trial % 4 != 0, trial % 3 * 3});
    simulation.defers = trial >= 40;
    const size_t cancelled_at = 9 + random() % 60;
    std::map<size_t, Tokens> expected;
    for (size_t request = 0; request < 12 || !simulation.scheduler.idle(); ++request) {
      if (request < 12) {
        Tokens prompt = continuation({static_cast<Token>(random() % 2)}, 1 + random() % 170);
        prompt[random() % prompt.size()] = 9;
        const int count = 1 + random() % 80;
        const auto end = static_cast<Token>(random() % 14);
        Tokens& wanted = expected[request] = continuation(prompt, count);
        wanted.resize(std::min<size_t>(count, std::ranges::find(wanted, end) - wanted.begin() + 1));
        simulation.scheduler.submit(static_cast<RequestId>(request), {prompt, count, {}, {end}});
      }
      if (request == cancelled_at) simulation.scheduler.cancel(RequestId{5});
      simulation.step(random() % 60);
      ASSERT_LT(request, 10'000) << "no progress";
    }
    expected[5].resize(simulation.outputs[5].size());
    EXPECT_EQ(simulation.outputs, expected) << "trial " << trial;
    EXPECT_EQ(simulation.scheduler.pages().available(), capacity.pages);
    awaited += simulation.awaited;
  }
  EXPECT_GT(awaited, 1000);
}

TEST(Scheduler, PlansEveryDecodeStepAheadUnlessAGuessIsInSight) {
  const Tokens prompt = continuation({1}, 40);
  for (const int guesses : {0, 7}) {
    Simulation simulation({64, 64, 16}, {4, 0, false, guesses});
    simulation.defers = true;
    simulation.run({prompt, 200});
    EXPECT_EQ(simulation.outputs[0], continuation(prompt, 200));
    EXPECT_THAT(simulation.awaited, guesses == 0 ? testing::Matcher<int>(198) : testing::Lt(50));
  }
}

TEST(Scheduler, ALastTokenThatIsAwaitedTakesNoPage) {
  Simulation simulation({256, 8, 2}, {4});
  simulation.defers = true;
  simulation.scheduler.submit(RequestId{0}, {Tokens(60), 5});
  simulation.scheduler.submit(RequestId{1}, {Tokens(9), 20});
  int prompt_rows = 0;
  while (!simulation.scheduler.idle()) prompt_rows += simulation.step().prompt_rows;
  EXPECT_EQ(prompt_rows, 69) << "neither was computed again";
}

TEST(Scheduler, APrefixIsComputedOnceForEachSalt) {
  Simulation simulation({256, 8, 16}, {4, 0, true});
  Generation generation{continuation({1}, 150), 1};
  EXPECT_EQ(simulation.run(generation), 150);
  EXPECT_EQ(simulation.run(generation), 1);
  generation.prompt[100] = 9;
  EXPECT_EQ(simulation.run(generation), 50);
  generation.cache_salt = "other";
  EXPECT_EQ(simulation.run(generation), 150);
}

TEST(Scheduler, PromptsAreCutToTheAllowanceButNeverStarved) {
  Simulation simulation({256, 8, 16}, {4});
  simulation.scheduler.submit(RequestId{}, {Tokens(500), 1});
  EXPECT_EQ(simulation.step(40).prompt_rows, 40);
  EXPECT_EQ(simulation.step(0).prompt_rows, 16);
  EXPECT_EQ(simulation.step().prompt_rows, 256);
}

TEST(Scheduler, GuessesSaveStepsAndStopAtAnEndToken) {
  const Tokens prompt = continuation({1}, 40);
  Tokens expected = continuation(prompt, 200);
  Simulation simulation({64, 64, 16}, {4, 0, false, 7});
  simulation.scheduler.submit(RequestId{1}, {prompt, 200});
  int steps = 0;
  for (; !simulation.scheduler.idle(); ++steps) simulation.step();
  EXPECT_EQ(simulation.outputs[1], expected);
  EXPECT_LT(steps, 150);

  for (Token end = 0; end < 7; ++end) {
    const auto found = std::ranges::find(expected, end);
    if (found == expected.end()) continue;
    simulation.outputs.clear();
    simulation.run({prompt, 200, {}, {end}});
    EXPECT_EQ(simulation.outputs[0], Tokens(expected.begin(), found + 1));
    EXPECT_EQ(simulation.finishes[0], Finish::end_token);
  }
}

TEST(GuessPrice, FollowsWhatGuessesCost) {
  GuessPrice price;
  EXPECT_EQ(price.get(1), 1) << "nothing is guessed before a plain step has been timed";
  price.record(1, 0, 0.010);
  for (int step = 0; step < 30; ++step) price.record(1, 4, 0.018);
  EXPECT_NEAR(price.get(1), 0.2, 0.02);
}

TEST(Scheduler, ALateMaskHoldsUpOnlyItsOwnRequest) {
  Simulation simulation({.rows = 16, .outputs = 8, .pages = 4}, {.max_sequences = 4, .prefix_cache = true});
  const Tokens prompt{1, 2, 3};
  simulation.scheduler.submit(RequestId{0},
                              {.prompt = prompt, .max_tokens = 3, .constrained = true, .mask = {1}});
  simulation.scheduler.submit(RequestId{1}, {.prompt = prompt, .max_tokens = 9});
  EXPECT_EQ(simulation.step().batch.size().rows, 6);
  // Its row runs while the mask is being computed, and after that it waits.
  EXPECT_EQ(simulation.step().batch.size().rows, 2);
  EXPECT_EQ(simulation.step().batch.size().rows, 1);
  EXPECT_EQ(simulation.outputs[0].size(), 1);
  EXPECT_EQ(simulation.outputs[1].size(), 3);
  for (int token = 0; token < 2; ++token) {
    TokenMask mask{1};
    EXPECT_TRUE(simulation.scheduler.allow(RequestId{0}, mask));
    simulation.step();
  }
  EXPECT_EQ(simulation.outputs[0], continuation(prompt, 3));
}

TEST(Scheduler, ScoresEachPromptTokenOnceWithinTheOutputsAndThePages) {
  Simulation simulation({.rows = 40, .outputs = 7, .pages = 5}, {.max_sequences = 4, .prefix_cache = true});
  const Tokens prompt = continuation({1}, 120);
  for (uint64_t request = 0; request < 4; ++request)
    simulation.scheduler.submit(RequestId{request}, {.prompt = prompt, .max_tokens = 90, .first_scored = 1});
  while (!simulation.scheduler.idle()) simulation.step();
  Tokens expected(prompt.begin() + 1, prompt.end());
  std::ranges::copy(continuation(prompt, 90), std::back_inserter(expected));
  for (size_t request = 0; request < 4; ++request) EXPECT_EQ(simulation.outputs[request], expected);
}

}  // namespace
}  // namespace ballast
