#pragma once

#include <chrono>

namespace ballast {

using Clock = std::chrono::steady_clock;

constexpr double seconds(Clock::duration duration) { return std::chrono::duration<double>(duration).count(); }
inline double seconds_since(Clock::time_point start) { return seconds(Clock::now() - start); }

}  // namespace ballast
