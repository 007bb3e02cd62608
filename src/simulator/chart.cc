#include "simulator/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace ballast {
namespace {

constexpr double kPanelWidth = 400;
constexpr double kPlotWidth = 320;
constexpr double kTop = 70;
constexpr double kBottom = 290;
constexpr std::array kColours{"#8c959f", "#d1730a", "#8fb8f0", "#1f6feb"};

struct Panel {
  const char* title;
  double Outcome::* value;
  double unit;
};

std::string text(double x, double y, std::string_view anchor, std::string_view content) {
  return fmt::format(R"(<text x="{:.0f}" y="{:.0f}" text-anchor="{}">{}</text>)", x, y, anchor, content);
}

// 1, 2 or 5 times a power of ten, such that a few of them reach `highest`.
double grid_step(double highest) {
  if (highest <= 0) return 1;
  const double power = std::pow(10, std::floor(std::log10(highest / 5)));
  for (const double factor : {1, 2, 5}) {
    if (5 * factor * power >= highest) return factor * power;
  }
  return 10 * power;
}

std::string draw_panel(const Panel& panel, double left, std::span<const Outcome> outcomes,
                       std::span<const std::string_view> policies) {
  const auto value = [&](const Outcome& outcome) { return outcome.*panel.value / panel.unit; };
  const double highest = value(std::ranges::max(outcomes, {}, value));
  const double step = grid_step(highest);
  const int lines = std::max(1, static_cast<int>(std::ceil(highest / step)));
  const auto [fewest, most] = std::ranges::minmax(outcomes, {}, &Outcome::redundant);
  const auto x = [&](const Outcome& outcome) {
    return left + kPlotWidth * (outcome.redundant - fewest.redundant) /
                      std::max(1, most.redundant - fewest.redundant);
  };
  const auto y = [&](double amount) { return kBottom - (kBottom - kTop) * amount / (lines * step); };

  std::string svg = text(left, kTop - 14, "start", panel.title) +
                    text(left + kPlotWidth / 2, kBottom + 38, "middle", "redundant slots in a layer");
  for (int line = 0; line <= lines; ++line) {
    svg += fmt::format(R"(<path d="M{:.0f} {:.0f}h{:.0f}" stroke="#d8dee4"/>)", left, y(line * step),
                       kPlotWidth);
    svg += text(left - 8, y(line * step) + 4, "end", fmt::format("{:g}", line * step));
  }
  for (size_t policy = 0; policy < policies.size(); ++policy) {
    std::string points;
    for (const Outcome& outcome : outcomes) {
      if (outcome.policy != policies[policy]) continue;
      points += fmt::format("{:.0f},{:.0f} ", x(outcome), y(value(outcome)));
      svg += fmt::format(R"(<circle cx="{:.0f}" cy="{:.0f}" r="3.5" fill="{}"/>)", x(outcome),
                         y(value(outcome)), kColours.at(policy));
      if (policy == 0) svg += text(x(outcome), kBottom + 18, "middle", std::to_string(outcome.redundant));
    }
    svg += fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="2"/>)"
                       "\n",
                       points, kColours.at(policy));
  }
  return svg;
}

}  // namespace

std::string draw_chart(std::span<const Outcome> outcomes) {
  std::vector<std::string_view> policies;
  for (const Outcome& outcome : outcomes) {
    if (std::ranges::count(policies, outcome.policy) == 0) policies.push_back(outcome.policy);
  }
  std::string svg =
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="820" viewBox="0 0 820 345" font-family="sans-serif" )"
      R"(font-size="13" fill="#1f2328"><rect width="100%" height="100%" fill="#fff"/>)"
      "\n";
  for (size_t policy = 0; policy < policies.size(); ++policy) {
    const double left = 60 + 180 * double(policy);
    svg +=
        fmt::format(R"(<path d="M{:.0f} 20h22" stroke="{}" stroke-width="4"/>)", left, kColours.at(policy));
    svg += text(left + 28, 24, "start", policies[policy]);
  }
  svg += draw_panel({"Experts' time in a step, ms", &Outcome::step_seconds, 1e-3}, 60, outcomes, policies);
  svg +=
      draw_panel({"Moved in a replan, GB", &Outcome::moved_bytes, 1e9}, 60 + kPanelWidth, outcomes, policies);
  return svg + "</svg>\n";
}

}  // namespace ballast
