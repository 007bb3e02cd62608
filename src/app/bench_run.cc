#include "app/bench_run.h"

#include <future>
#include <set>

#include "base/host.h"
#include "base/numbers.h"

namespace ballast {
namespace {

// Follows the tokens, all of which arrive on one thread.
class Stopwatch {
 public:
  explicit Stopwatch(const BenchOptions& options) : options_(options), decoded_(options.sequences, -1) {}

  void on_token(int sequence, const Generated& generated) {
    if (finished_ == options_.sequences) return;
    if (generated.finish == Finish::error) {
      finished_ = options_.sequences;
      return result_.set_exception(std::make_exception_ptr(Error(generated.error)));
    }
    int& decoded = decoded_[sequence];
    const bool was_finished = decoded >= options_.generate;
    if (decoded < 0) {
      decoded = 0;
      if (++started_ == options_.sequences) times_.prefill_seconds = seconds_since(start_);
    } else if (started_ == options_.sequences) {
      ++decoded;
      ++times_.decoded_tokens;
    }
    if (generated.finish != Finish::none) decoded = options_.generate;
    if (was_finished || decoded < options_.generate || ++finished_ < options_.sequences) return;
    times_.decode_seconds = seconds_since(start_) - times_.prefill_seconds;
    result_.set_value(times_);
  }

  RunTimes wait() { return result_.get_future().get(); }

 private:
  BenchOptions options_;
  Clock::time_point start_ = Clock::now();
  std::vector<int> decoded_;  // since all had started; -1 before the first token
  int started_ = 0;
  int finished_ = 0;
  RunTimes times_;
  std::promise<RunTimes> result_;
};

size_t resident_bytes(const Generator& generator) {
  std::set<int> processes{getpid()};
  for (const RankHealth& rank : generator.health()) processes.insert(rank.pid);
  size_t total = 0;
  for (const int pid : processes) total += resident_memory(pid);
  return total;
}

}  // namespace

int longest_sequence(const BenchOptions& options, int batch_rows) {
  const int64_t prompt_steps = divide_up(int64_t{options.prompt} * (options.sequences - 1),
                                         std::max(1, batch_rows - options.sequences));
  return static_cast<int>(std::min<int64_t>(
      options.prompt + 1 + options.generate + prompt_steps + (options.sequences > 1), 1 << 30));
}

RunTimes time_run(Deployment& deployment, const BenchOptions& options, int vocabulary, uint64_t seed) {
  const int max_tokens =
      options.generate == 0
          ? 1
          : longest_sequence(options, deployment.plan().setup.capacity.rows) - options.prompt;
  std::vector<Generation> generations(options.sequences, {.max_tokens = max_tokens});
  uint64_t counter = 0;
  for (Generation& generation : generations) {
    // A high temperature makes the generated tokens random too, whatever the model.
    generation.sampling = {.temperature = 1e6, .seed = random_bits(seed, counter++)};
    generation.prompt.resize(options.prompt);
    for (Token& token : generation.prompt)
      token = static_cast<Token>(random_bits(seed, counter++) % vocabulary);
  }

  Generator& generator = deployment.generator();
  const auto before = deployment.counters();
  const auto stopwatch = std::make_shared<Stopwatch>(options);
  std::vector<RequestId> requests;
  for (int sequence = 0; sequence < options.sequences; ++sequence) {
    requests.push_back(generator.submit(std::move(generations[sequence]), [=](const Generated& generated) {
      stopwatch->on_token(sequence, generated);
    }));
  }
  RunTimes times = stopwatch->wait();
  const auto after = deployment.counters();
  times.resident_bytes = resident_bytes(generator);
  for (const RequestId request : requests) generator.cancel(request);

  for (size_t rank = 0; rank < after.size(); ++rank) {
    const double steps = after[rank].decode_steps - before[rank].decode_steps;
    times.active_experts += (after[rank].active_experts - before[rank].active_experts) / std::max(1.0, steps);
    const double seconds = std::max(1e-9, after[rank].step_seconds - before[rank].step_seconds);
    times.sharing_fraction = std::max(times.sharing_fraction,
                                      (after[rank].sharing_seconds - before[rank].sharing_seconds) / seconds);
  }
  return times;
}

}  // namespace ballast
