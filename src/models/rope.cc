#include "models/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "models/size_limits.h"

namespace ballast {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

// Every kind of scaling slows each pair by up to `factor`. `share` is 0 to leave it and 1 to slow it fully.
void slow_down(float& frequency, double factor, double share) {
  share = std::clamp(share, 0.0, 1.0);
  frequency = static_cast<float>(frequency / factor * share + frequency * (1 - share));
}

// Slows the pairs that make few turns within the original context.
void scale_by_turns(const Config& scaling, int original_context, Rope& rope) {
  const double factor = scaling.positive("factor");
  const double few = scaling.positive("low_freq_factor");
  const double many = scaling.positive("high_freq_factor");
  if (many < few) return scaling.reject("high_freq_factor", "it must not be less than low_freq_factor");
  for (float& frequency : rope.inverse_frequencies) {
    const double turns = original_context * double{frequency} / kTurn;
    slow_down(frequency, factor, turns <= few ? 1 : (many - turns) / (many - few));
  }
}

void scale_by_yarn(const Config& scaling, int original_context, double theta, RopeSettings& settings) {
  const double factor =
      scaling.positive("factor", static_cast<double>(settings.context_length) / original_context);
  std::vector<float>& frequencies = settings.rope.inverse_frequencies;
  const auto pairs = static_cast<double>(frequencies.size());
  const auto pair_making = [&](double turns) {
    return pairs * std::log(original_context / (turns * kTurn)) / std::log(theta);
  };
  const bool truncate = scaling.flag("truncate", true);
  const double fast = pair_making(scaling.positive("beta_fast", 32));
  const double slow = pair_making(scaling.positive("beta_slow", 1));
  const double first = std::max(truncate ? std::floor(fast) : fast, 0.0);
  const double last = std::min(truncate ? std::ceil(slow) : slow, 2 * pairs - 1);
  for (size_t pair = 0; pair < frequencies.size(); ++pair) {
    slow_down(frequencies[pair], factor,
              (static_cast<double>(pair) - first) / (last == first ? 0.001 : last - first));
  }

  const auto gain = [&](double mscale) { return factor <= 1 ? 1 : 0.1 * mscale * std::log(factor) + 1; };
  const double mscale = scaling.not_negative("mscale", 0);
  const double all_dimensions = scaling.not_negative("mscale_all_dim", 0);
  const double magnitude = mscale > 0 && all_dimensions > 0 ? gain(mscale) / gain(all_dimensions) : gain(1);
  settings.rope.magnitude = static_cast<float>(scaling.positive("attention_factor", magnitude));
  settings.softmax_scale = gain(all_dimensions) * gain(all_dimensions);
  settings.context_length = static_cast<int>(
      std::clamp<double>(original_context * factor, settings.context_length, limits::kContext.most));
}

int rotated_width(const Config& holder, const RopeDefaults& defaults, int width) {
  constexpr std::string_view kKey = "partial_rotary_factor";
  const double fraction = holder.positive(kKey, defaults.fraction.value_or(1));
  if (!defaults.fraction && fraction != 1) holder.refuse(kKey, "this family rotates whole heads");
  const int rotated = static_cast<int>(width * std::min(fraction, 1.0));
  if (fraction > 1) holder.reject(kKey, "it must be at most 1");
  if (holder.usable() && (rotated == 0 || rotated % 2 != 0)) {
    holder.reject(holder.has(kKey) ? kKey : "head_dim",
                  fmt::format("the {} rotated elements of a head must make whole pairs", rotated));
  }
  return rotated;
}

}  // namespace

RopeSettings read_rope(const Config& config, const RopeDefaults& defaults, int width, int context_length) {
  // transformers 5 moved these keys in with those of the scaling.
  const Config scaling = config.section("rope_scaling");
  if (scaling.has("full_attention"))
    scaling.refuse("full_attention", "settings by layer type are not supported");
  const auto holder = [&](std::string_view key) { return scaling.has(key) ? scaling : config; };
  const double theta = holder("rope_theta").positive("rope_theta", defaults.theta);
  const int rotated = rotated_width(holder("partial_rotary_factor"), defaults, width);

  RopeSettings settings{.rope = {.interleaved = defaults.interleaved}, .context_length = context_length};
  for (int element = 0; element < rotated; element += 2) {
    // Rounded where transformers rounds: at a late position, the last bit of a frequency shows.
    const float exponent = static_cast<float>(element) / static_cast<float>(rotated);
    settings.rope.inverse_frequencies.push_back(1 / static_cast<float>(std::pow(theta, exponent)));
  }

  constexpr std::string_view kOriginal = "original_max_position_embeddings";
  const int original_context =
      (config.has(kOriginal) ? config : scaling).integer(kOriginal, limits::kContext, context_length);
  const std::string type = scaling.choice("rope_type", {"default", "linear", "llama3", "yarn"});
  if (type == "linear") {
    const double factor = scaling.positive("factor");
    for (float& frequency : settings.rope.inverse_frequencies) slow_down(frequency, factor, 1);
  } else if (type == "llama3") {
    scale_by_turns(scaling, original_context, settings.rope);
  } else if (type == "yarn") {
    scale_by_yarn(scaling, original_context, theta, settings);
  }

  const auto is_finite = [](float value) { return std::isfinite(value); };
  if (config.usable() && !(std::ranges::all_of(settings.rope.inverse_frequencies, is_finite) &&
                           is_finite(static_cast<float>(settings.softmax_scale)))) {
    config.reject("rope_scaling", "that gives rotations that are not finite");
  }
  return settings;
}

}  // namespace ballast
