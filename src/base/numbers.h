#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace ballast {

template <class T>
constexpr T divide_up(T value, std::type_identity_t<T> divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
constexpr T round_up(T value, std::type_identity_t<T> multiple) {
  return divide_up(value, multiple) * multiple;
}

// A counter-based generator (SplitMix64's finalizer): the same key and counter always give the same bits.
constexpr uint64_t random_bits(uint64_t key, uint64_t counter) {
  const auto mix = [](uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  };
  return mix(mix(key) + (counter + 1) * 0x9e3779b97f4a7c15);
}

// Uniform in [0, 1).
constexpr double random_fraction(uint64_t key, uint64_t counter) {
  return static_cast<double>(random_bits(key, counter) >> 11) * 0x1p-53;
}

}  // namespace ballast
