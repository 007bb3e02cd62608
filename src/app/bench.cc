#include "app/bench.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "app/bench_run.h"
#include "app/hardware_probe.h"
#include "app/inspect.h"
#include "app/serve.h"
#include "base/host.h"
#include "base/numbers.h"
#include "deployment/devices.h"
#include "placement/files/recorded_loads.h"

namespace ballast {
namespace {

using Json = nlohmann::ordered_json;

double weights_rate(const Plan& plan, const Limits& limits) {
  return plan.setup.model.integers == IntegerWeights::none ? limits.bf16 : limits.int8;
}

// The time that the prompts' multiplications would take at the peak rates.
double least_prefill_seconds(const Program& program, const Plan& plan, const BenchOptions& options,
                             const Limits& limits) {
  const Arithmetic arithmetic = count_arithmetic(program);
  const double tokens = options.prompt;
  return 2 * options.sequences *
         ((tokens * arithmetic.per_token + arithmetic.per_output) / weights_rate(plan, limits) +
          tokens * ((tokens + 1) / 2 * arithmetic.per_attended_key + arithmetic.per_output_key) /
              limits.bf16);
}

struct DecodeFloor {
  double reading = 0;  // seconds for a step's bytes
  double least = 0;    // if each kind of op takes the longer of its reading and its arithmetic
};

DecodeFloor decode_floor(const Program& program, const Plan& plan, const BenchOptions& options,
                         double active_experts, const Limits& limits) {
  DecodeFloor floor;
  const auto add = [&](double bytes, double multiply_adds_of_each, double rate) {
    floor.reading += bytes / limits.bandwidth;
    floor.least += std::max(bytes / limits.bandwidth, 2 * options.sequences * multiply_adds_of_each / rate);
  };
  const Footprint& bytes = plan.footprint;
  const Arithmetic arithmetic = count_arithmetic(program);
  const double expert_bytes = std::reduce(bytes.experts.begin(), bytes.experts.end(), 0.0) /
                              std::max<double>(1, bytes.experts.size());
  const double keys = options.prompt + options.generate / 2.0;
  add(static_cast<double>(bytes.dense - bytes.lookup) *
          std::min(options.sequences, plan.experts.topology.ranks),
      arithmetic.per_token + arithmetic.per_output - arithmetic.in_experts, weights_rate(plan, limits));
  add(active_experts * expert_bytes, arithmetic.in_experts, weights_rate(plan, limits));
  add(options.sequences * keys / kPageTokens * static_cast<double>(bytes.page),
      keys * (arithmetic.per_attended_key + arithmetic.per_output_key), limits.bf16);
  return floor;
}

double decode_rate(const BenchOptions& options, const RunTimes& times) {
  return options.generate == 0 ? 0 : times.decoded_tokens / times.decode_seconds;
}

Json shares_of(const Limits& limits, const Program& program, const Plan& plan, const BenchOptions& options,
               const RunTimes& times) {
  const DecodeFloor floor = decode_floor(program, plan, options, times.active_experts, limits);
  const double steps_a_second = decode_rate(options, times) / options.sequences;
  return {{"prefill_share_of_peak",
           least_prefill_seconds(program, plan, options, limits) / times.prefill_seconds},
          {"decode_share_of_bandwidth", steps_a_second * floor.reading},
          {"decode_share_of_limit", steps_a_second * floor.least},
          {"peak_bf16_gflops", limits.bf16 / 1e9},
          {"peak_int8_gops", limits.int8 / 1e9},
          {"read_gigabytes_per_second", limits.bandwidth / 1e9}};
}

size_t weight_bytes(const Plan& plan) {
  size_t total = plan.footprint.dense * plan.experts.topology.ranks - plan.saved_bytes();
  for (size_t layer = 0; layer < plan.setup.placement.size(); ++layer)
    total += count_copies(plan.setup.placement[layer]) * plan.footprint.experts[layer];
  return total;
}

// The recorded layers are repeated as often as the model needs.
Loads read_routes(const std::string& path, const Topology& topology) {
  const Loads recorded = read_load_files({path}, {}).sum();
  if (std::ssize(recorded.front()) != topology.experts) {
    fail("{}: these loads are of {} experts, and the model has {}", path, recorded.front().size(),
         topology.experts);
  }
  Loads drawn;
  while (drawn.size() < topology.layers.size()) drawn.push_back(recorded[drawn.size() % recorded.size()]);
  return drawn;
}

Json medians(const std::vector<Json>& runs) {
  Json result;
  for (const auto& [key, first] : runs.front().items()) {
    std::vector<double> values;
    for (const Json& run : runs) values.push_back(run[key]);
    std::ranges::sort(values);
    result[key] = (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
  }
  return result;
}

void print(const Json& result, const BenchOptions& options) {
  const auto number = [&](const char* key) { return result[key].get<double>(); };
  fmt::println("{} on {}, {} rank(s) of {} thread(s); median of {} runs of {} sequence(s)",
               result["family"].get<std::string>(), result["device"].get<std::string>(), number("ranks"),
               number("threads"), options.repetitions, options.sequences);
  std::string of_peak;
  std::string of_limit;
  if (result.contains("prefill_share_of_peak")) {
    of_peak = fmt::format("  {:>3.0f}% of the peak ({:.0f} GFLOP/s bf16, {:.0f} GOP/s int8)",
                          100 * number("prefill_share_of_peak"), number("peak_bf16_gflops"),
                          number("peak_int8_gops"));
    of_limit = fmt::format("  {:>3.0f}% of the limit ({:.1f} GB/s)", 100 * number("decode_share_of_limit"),
                           number("read_gigabytes_per_second"));
  }
  fmt::println("prefill {:>6} tokens {:>9.1f} tokens/s{}", options.prompt,
               number("prefill_tokens_per_second"), of_peak);
  if (options.generate != 0) {
    fmt::println("decode  {:>6} tokens {:>9.1f} tokens/s{}; {:.1f} active experts a step", options.generate,
                 number("decode_tokens_per_second"), of_limit, number("active_experts_per_step"));
  }
  if (options.reshuffle) {
    fmt::println("reshuffle in {:.1f} s; the longest switch took {:.2f} ms, and the longest gap {:.1f} ms",
                 number("reshuffle_seconds"), number("longest_switch_ms"), number("longest_gap_ms"));
  }
  for (size_t run = 0; options.skew_every != 0 && run < result["runs"].size(); ++run) {
    const Json& figures = result["runs"][run];
    fmt::println("run {:>3} prefill {:>9.1f} tokens/s, {} experts moved so far", run + 1,
                 figures["prefill_tokens_per_second"].get<double>(), figures["experts_moved"].dump());
  }
  fmt::println("memory  {} resident, for {} of weights and {} of KV pages",
               format_bytes(result["resident_bytes"]), format_bytes(result["weight_bytes"]),
               format_bytes(result["kv_bytes"]));
}

}  // namespace

void bench(const EngineOptions& engine, const BenchOptions& options) {
  Deployment deployment(engine, resolve_model_or_config(engine.model, true), {});
  const Model& model = deployment.model();
  const Plan& plan = deployment.plan();
  const Balancer* const balancer = deployment.balancer();
  if (balancer == nullptr && (options.reshuffle || !options.routing_file.empty()))
    fail("this model has no experts");
  if (options.reshuffle && engine.ranks == 1) fail("--reshuffle needs a --data-parallel-size of 2 or more");
  const Loads routes =
      options.routing_file.empty() ? Loads() : read_routes(options.routing_file, plan.experts.topology);

  const int length = longest_sequence(options, plan.setup.capacity.rows);
  const int rank_sequences = divide_up(options.sequences, engine.ranks);
  const int64_t pages = int64_t{rank_sequences} * divide_up(length, kPageTokens);
  if (length > plan.max_model_len)
    fail("a sequence may reach {} tokens, and the limit is {}", length, plan.max_model_len);
  if (rank_sequences > plan.setup.rules.max_sequences || pages > plan.setup.capacity.pages) {
    fail("a rank must hold {} sequences in {} KV pages at once, and has room for {} in {}", rank_sequences,
         pages, plan.setup.rules.max_sequences, plan.setup.capacity.pages);
  }

  deployment.start();
  wait_showing_progress(deployment);
  deployment.draw_routes(routes);
  std::vector<Json> runs;
  // It measures the CPU, which says nothing of a GPU.
  const auto probe = engine.device == "cuda" ? nullptr : std::make_unique<HardwareProbe>(plan);
  Limits before = probe ? probe->measure() : Limits();
  for (int repetition = 0; repetition < options.repetitions; ++repetition) {
    if (options.skew_every != 0 && repetition % options.skew_every == 0) {
      const auto hot = static_cast<RankId>(repetition / options.skew_every % engine.ranks);
      deployment.draw_routes(skewed_onto(hot, balancer->status().layout.placement, routes));
    }
    const RunTimes times = time_run(deployment, options, repetition);
    runs.push_back(
        {{"prefill_tokens_per_second", 1.0 * options.prompt * options.sequences / times.prefill_seconds},
         {"decode_tokens_per_second", decode_rate(options, times)},
         {"active_experts_per_step", times.active_experts},
         {"replica_sharing_share_of_steps", times.sharing_fraction},
         {"moving_share_of_steps", times.moving_fraction},
         {"experts_moved", balancer != nullptr ? balancer->status().totals.moved : 0},
         {"longest_gap_ms", 1000 * times.longest_gap},
         {"reshuffle_seconds", times.reshuffle.seconds},
         {"longest_switch_ms", 1000 * times.reshuffle.switch_seconds},
         {"resident_bytes", times.resident_bytes - (probe ? probe->bytes() : 0)}});
    if (!probe) continue;
    const Limits after = probe->measure();
    runs.back().update(shares_of(higher(before, after), model.program, plan, options, times));
    before = after;
  }

  Json result = medians(runs);
  result.update({{"weight_bytes", weight_bytes(plan)},
                 {"kv_bytes", plan.footprint.page * options.sequences * divide_up(length, kPageTokens)},
                 {"family", model.family},
                 {"device", device_name(plan.setup.model)},
                 {"ranks", engine.ranks},
                 {"threads", plan.seats.front().threads},
                 {"runs", runs}});
  options.as_json ? fmt::println("{}", result.dump()) : print(result, options);
}

}  // namespace ballast
