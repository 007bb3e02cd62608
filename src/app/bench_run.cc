#include "app/bench_run.h"

#include <future>
#include <numeric>
#include <set>

#include "base/host.h"
#include "base/numbers.h"

namespace ballast {
namespace {

// Follows the tokens, all of which arrive on one thread.
class Stopwatch {
 public:
  explicit Stopwatch(const BenchOptions& options) : options_(options), sequences_(options.sequences) {}

  void on_token(int number, const Generated& generated) {
    if (finished_ == options_.sequences) return;
    if (generated.finish == Finish::error) {
      finished_ = options_.sequences;
      if (started_ < options_.sequences) all_started_.set_value();
      return result_.set_exception(std::make_exception_ptr(Error(generated.error)));
    }
    auto& [decoded, last_token] = sequences_[number];
    const Clock::time_point before = std::exchange(last_token, Clock::now());
    const bool was_finished = decoded >= options_.generate;
    if (decoded < 0) {
      decoded = 0;
      if (++started_ == options_.sequences)
        times_.prefill_seconds = seconds_since(start_), all_started_.set_value();
    } else if (started_ == options_.sequences) {
      if (++decoded > 1) times_.longest_gap = std::max(times_.longest_gap, seconds(last_token - before));
      ++times_.decoded_tokens;
    }
    if (generated.finish != Finish::none) decoded = options_.generate;
    if (was_finished || decoded < options_.generate || ++finished_ < options_.sequences) return;
    times_.decode_seconds = seconds_since(start_) - times_.prefill_seconds;
    result_.set_value(times_);
  }

  void wait_for_prefill() { all_started_.get_future().get(); }
  RunTimes wait() { return result_.get_future().get(); }

 private:
  struct Sequence {
    int decoded = -1;  // since all had started; -1 before the first token
    Clock::time_point last_token;
  };

  BenchOptions options_;
  Clock::time_point start_ = Clock::now();
  std::vector<Sequence> sequences_;
  int started_ = 0;
  int finished_ = 0;
  RunTimes times_;
  std::promise<void> all_started_;
  std::promise<RunTimes> result_;
};

size_t resident_bytes(const ClusterStatus& cluster) {
  std::set<int> processes{getpid()};
  for (const RankStatus& rank : cluster.ranks) processes.insert(rank.pid);
  size_t total = 0;
  for (const int pid : processes) total += resident_memory(pid);
  return total;
}

std::future<RebalanceResult> pass_all_experts_on(Balancer& balancer) {
  Placement placement = balancer.status().layout.placement;
  for (LayerPlacement& layer : placement) std::ranges::rotate(layer, layer.begin() + 1);
  const auto result = std::make_shared<std::promise<RebalanceResult>>();
  balancer.rebalance({.placement = placement},
                     [result](const RebalanceResult& end) { result->set_value(end); });
  return result->get_future();
}

void add_efforts(const ClusterStatus& before, const ClusterStatus& after, RunTimes& times) {
  if (after.losses != 0) fail("{}", after.last_loss);
  for (size_t rank = 0; rank < after.ranks.size(); ++rank) {
    const auto gain = [&](auto Effort::* field) {
      return static_cast<double>(after.ranks[rank].effort.*field - before.ranks[rank].effort.*field);
    };
    times.active_experts += gain(&Effort::active_experts) / std::max(1.0, gain(&Effort::decode_steps));
    const double steps = std::max(1e-9, gain(&Effort::step_seconds));
    times.sharing_fraction = std::max(times.sharing_fraction, gain(&Effort::sharing_seconds) / steps);
    times.moving_fraction = std::max(times.moving_fraction, gain(&Effort::moving_seconds) / steps);
  }
}

}  // namespace

int longest_sequence(const BenchOptions& options, int batch_rows) {
  const int64_t prompt_steps = divide_up(int64_t{options.prompt} * (options.sequences - 1),
                                         std::max(1, batch_rows - options.sequences));
  return static_cast<int>(std::min<int64_t>(
      options.prompt + 1 + options.generate + prompt_steps + (options.sequences > 1), 1 << 30));
}

Loads skewed_onto(RankId rank, const Placement& placement, Loads loads) {
  for (size_t layer = 0; layer < loads.size(); ++layer) {
    std::vector<size_t> experts(loads[layer].size());
    std::iota(experts.begin(), experts.end(), 0);
    std::ranges::sort(experts, {}, [&](size_t expert) {
      const bool is_there =
          std::ranges::binary_search(placement[layer][index(rank)], static_cast<ExpertId>(expert));
      return std::pair(!is_there, random_bits(layer, expert));
    });
    std::vector<double> hottest_first = loads[layer];
    std::ranges::sort(hottest_first, std::greater());
    for (size_t place = 0; place < experts.size(); ++place)
      loads[layer][experts[place]] = hottest_first[place];
  }
  return loads;
}

RunTimes time_run(Deployment& deployment, const BenchOptions& options, uint64_t seed) {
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
      token = static_cast<Token>(random_bits(seed, counter++) % deployment.model().program.vocabulary);
  }

  const ClusterStatus before = deployment.status();
  const auto stopwatch = std::make_shared<Stopwatch>(options);
  std::vector<RequestId> requests;
  for (int sequence = 0; sequence < options.sequences; ++sequence) {
    requests.push_back(
        deployment.submit(std::move(generations[sequence]), static_cast<RankId>(sequence),
                          [=](const Generated& generated) { stopwatch->on_token(sequence, generated); }));
  }
  stopwatch->wait_for_prefill();
  std::future<RebalanceResult> reshuffle;
  if (options.reshuffle) reshuffle = pass_all_experts_on(*deployment.balancer());
  RunTimes times = stopwatch->wait();
  const ClusterStatus after = deployment.status();
  times.resident_bytes = resident_bytes(after);
  for (const RequestId request : requests) deployment.cancel(request);
  add_efforts(before, after, times);
  if (reshuffle.valid()) times.reshuffle = reshuffle.get();
  if (!times.reshuffle.error.empty()) throw Error(times.reshuffle.error);
  return times;
}

}  // namespace ballast
