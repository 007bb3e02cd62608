// Times one MoE layer: the router, the experts and the weighted sum.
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

// The layers take turns, so that no expert is still cached when it is read again. The router stands in for
// the head, which keeps the logits small.
Program only_experts(const Program& whole, int passes) {
  const auto embed = first<op::Embed>(whole);
  const auto route = first<op::Route>(whole);
  auto norm = first<op::Norm>(whole);
  norm.output = route.input;
  Program program = whole;
  program.vocabulary = whole.experts_per_layer();
  program.ops = {embed, norm};
  for (int pass = 0; pass < passes; ++pass) {
    std::ranges::copy_if(whole.ops, std::back_inserter(program.ops), [](const Op& op) {
      return std::holds_alternative<op::Route>(op) || std::holds_alternative<op::Experts>(op) ||
             std::holds_alternative<op::AwaitExperts>(op);
    });
  }
  const BufferId result = first<op::Experts>(whole).output;
  program.ops.emplace_back(op::KeepOutputs{{result}});
  program.ops.emplace_back(op::Logits{result, {route.router}});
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
void measure(const ModelChoice& choice, const std::vector<int>& token_counts) {
  constexpr int kMorePasses = 2;
  const Model model = open_model(choice);
  ThreadTeam team({usable_core_count()});
  const auto prepare = [&](const Program& program) {
    return LoneSequence(program, *model.weights, IntegerWeights::none, team, std::ranges::max(token_counts),
                        [&](const BackendSetup& setup) { return make_backend(choice, setup); });
  };
  const Program once = only_experts(model.program, 1);
  const Program again = only_experts(model.program, 1 + kMorePasses);
  LoneSequence shorter = prepare(once);
  LoneSequence longer = prepare(again);
  const auto more_layers = static_cast<double>(kMorePasses * once.expert_layers.size());
  for (const int count : token_counts)
    fmt::println("{} {:.6e}", count,
                 (median_seconds(longer, count) - median_seconds(shorter, count)) / more_layers);
}

}  // namespace
}  // namespace ballast

int main(int count, char** arguments) try {
  using namespace ballast;
  if (count < 4) fail("usage: moe_layer DEVICE CONFIG TOKENS...");
  std::vector<int> token_counts;
  for (const char* text : std::span(arguments, count).subspan(3)) token_counts.push_back(std::stoi(text));
  measure(choose_model({.device = arguments[1], .quantization = "block_wise_fp8"}, arguments[2]),
          token_counts);
} catch (const std::exception& error) {
  ballast::log_error("{}", error.what());
  return 1;
}
