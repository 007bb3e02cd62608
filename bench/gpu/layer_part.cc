// Times a part of one layer: its experts in FP8, with the router and the weighted sum, or its projection to
// queries, keys and values in BF16.
#include <algorithm>
#include <numeric>

#include "base/clock.h"
#include "base/error.h"
#include "base/host.h"
#include "base/log.h"
#include "deployment/devices.h"
#include "engine/lone_sequence.h"

namespace ballast {
namespace {

template <class Kind>
Kind first(const Program& program) {
  for (const Op& op : program.ops) {
    if (const auto* found = std::get_if<Kind>(&op)) return *found;
  }
  fail("the model has no experts");
}

// The layers take turns, so that no weight is still cached when it is read again. The router stands in for
// the head, which keeps the logits small.
Program only_part(const Program& whole, bool experts, int passes) {
  const auto route = first<op::Route>(whole);
  const auto projection = first<op::Linear>(whole);
  auto norm = first<op::Norm>(whole);
  norm.output = experts ? route.input : projection.input;
  const auto belongs = [&](const Op& op) {
    if (const auto* linear = std::get_if<op::Linear>(&op))
      return !experts && linear->targets.size() == projection.targets.size();
    return experts && (std::holds_alternative<op::Route>(op) || std::holds_alternative<op::Experts>(op) ||
                       std::holds_alternative<op::AwaitExperts>(op));
  };
  Program program = whole;
  program.vocabulary = whole.experts_per_layer();
  program.ops = {first<op::Embed>(whole), norm};
  for (int pass = 0; pass < passes; ++pass)
    std::ranges::copy_if(whole.ops, std::back_inserter(program.ops), belongs);
  program.ops.emplace_back(op::KeepOutputs{{norm.output}});
  program.ops.emplace_back(op::Logits{norm.output, {route.router}});
  return program;
}

double median_seconds(LoneSequence& sequence, int token_count) {
  std::vector<Token> tokens(token_count);
  std::iota(tokens.begin(), tokens.end(), 0);
  std::vector<double> times;
  for (const auto end = Clock::now() + std::chrono::milliseconds(300);
       times.size() < 3 || Clock::now() < end;) {
    const auto start = Clock::now();
    sequence.run(0, tokens);
    times.push_back(seconds(Clock::now() - start));
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

// What a step costs besides its layers cancels between a short program and a long one.
void measure(const ModelChoice& choice, bool experts, const std::vector<int>& token_counts) {
  constexpr int kMorePasses = 2;
  const Model model = open_model(choice);
  ThreadTeam team({usable_core_count()});
  const auto prepare = [&](const Program& program) {
    return LoneSequence(program, *model.weights, IntegerWeights::none, team, std::ranges::max(token_counts),
                        [&](const BackendSetup& setup) { return make_backend(choice, setup); });
  };
  const Program once = only_part(model.program, experts, 1);
  const Program again = only_part(model.program, experts, 1 + kMorePasses);
  LoneSequence shorter = prepare(once);
  LoneSequence longer = prepare(again);
  // The last layer's projection comes in two pieces, and is left out.
  const auto more_layers = static_cast<double>(kMorePasses * (once.expert_layers.size() - (experts ? 0 : 1)));
  if (more_layers == 0) fail("timing the projection takes two layers or more");
  for (const int count : token_counts)
    fmt::println("{} {:.6e}", count,
                 (median_seconds(longer, count) - median_seconds(shorter, count)) / more_layers);
}

}  // namespace
}  // namespace ballast

int main(int count, char** arguments) try {
  using namespace ballast;
  if (count < 5) fail("usage: layer_part experts|projection DEVICE CONFIG TOKENS...");
  const bool experts = std::string_view(arguments[1]) == "experts";
  std::vector<int> token_counts;
  for (const char* text : std::span(arguments, count).subspan(4)) token_counts.push_back(std::stoi(text));
  measure(choose_model({.device = arguments[2], .quantization = experts ? "block_wise_fp8" : "none"},
                       arguments[3]),
          experts, token_counts);
} catch (const std::exception& error) {
  ballast::log_error("{}", error.what());
  return 1;
}
