#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace ballast {

// XXH3. It tells apart what differs by accident, and is no defence against forgery.
uint64_t hash_bytes(std::span<const std::byte> bytes, uint64_t seed = 0);

inline uint64_t hash_text(std::string_view text) { return hash_bytes(std::as_bytes(std::span(text))); }

}  // namespace ballast
