#pragma once

#include <cstdint>
#include <random>

namespace ballast {

// For seeds and ids, which should differ from run to run and need not be secret.
inline uint64_t fresh_random_bits() {
  thread_local std::random_device device;
  return std::uniform_int_distribution<uint64_t>()(device);
}

}  // namespace ballast
