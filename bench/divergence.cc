// Prints how far each quantization takes a model's predictions from those of its stored weights.
#include <algorithm>
#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "base/file.h"
#include "base/host.h"
#include "base/log.h"
#include "engine/lone_sequence.h"
#include "models/model.h"
#include "text/hub.h"
#include "text/model_text.h"

namespace ballast {
namespace {

// The text is cut into windows, whose first halves are only context.
constexpr size_t kWindow = 512;

struct Variant {
  const char* name;
  Quantization quantization;
  IntegerWeights integers;
};

double log_sum_exp(std::span<const float> logits) {
  const float highest = std::ranges::max(logits);
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - highest);
  return highest + std::log(sum);
}

double kl_divergence(std::span<const float> base, std::span<const float> other) {
  const double base_total = log_sum_exp(base);
  const double other_total = log_sum_exp(other);
  double sum = 0;
  for (size_t token = 0; token < base.size(); ++token) {
    const double logprob = base[token] - base_total;
    sum += std::exp(static_cast<float>(logprob)) * (logprob - (other[token] - other_total));
  }
  return sum;
}

void compare(const std::filesystem::path& folder, std::span<const Token> tokens,
             std::span<const Variant> variants) {
  ThreadTeam team({usable_core_count()});
  const Model stored = open_model(folder, Quantization::as_stored);
  const size_t vocabulary = stored.program.vocabulary;
  LoneSequence base(stored.program, *stored.weights, IntegerWeights::none, team, kWindow, cpu::make_backend);
  for (const Variant& variant : variants) {
    const Model model = open_model(folder, variant.quantization);
    LoneSequence quantized(model.program, *model.weights, variant.integers, team, kWindow, cpu::make_backend);
    std::atomic<double> total = 0;
    size_t count = 0;
    for (size_t first = 0; first + kWindow <= tokens.size(); first += kWindow) {
      const auto expected = base.run(0, tokens.subspan(first, kWindow)).subspan(kWindow / 2);
      const auto actual = quantized.run(0, tokens.subspan(first, kWindow)).subspan(kWindow / 2);
      team.run(actual.size(), [&](size_t row, int) {
        total += kl_divergence({expected[row], vocabulary}, {actual[row], vocabulary});
      });
      count += actual.size();
    }
    fmt::println("{:<16}mean KL divergence {:.5f} over {} tokens", variant.name,
                 total / static_cast<double>(count), count);
  }
}

}  // namespace
}  // namespace ballast

int main(int count, char** arguments) try {
  using namespace ballast;
  if (count != 4) fail("usage: divergence MODEL TEXT_FILE WINDOWS");
  const std::filesystem::path folder = resolve_model(arguments[1]);
  std::vector<Token> tokens = ModelText(folder).encode(File(arguments[2]).read_all(1 << 24), false);
  if (tokens.size() < kWindow) fail("the text has fewer than {} tokens", kWindow);
  tokens.resize(std::min(tokens.size(), std::stoul(arguments[3]) * kWindow));
  compare(folder, tokens,
          std::array{Variant{"w8a8", Quantization::as_stored, IntegerWeights::int8},
                     Variant{"w4a8", Quantization::as_stored, IntegerWeights::int4},
                     Variant{"block_wise_fp8", Quantization::block_wise_fp8, IntegerWeights::none}});
} catch (const std::exception& error) {
  ballast::log_error("{}", error.what());
  return 1;
}
