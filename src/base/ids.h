#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace ballast {

// Distinct types, because mixing these up gives wrong output rather than a crash.
enum class RankId : int32_t {};
enum class ExpertId : int32_t {};  // as the router numbers it, within its layer
enum class SlotId : int32_t {};    // room for one expert in one rank's pool, which all layers share
enum class LayerId : int32_t {};   // the model's own layer number, dense layers included
enum class RequestId : uint64_t {};

using Token = int32_t;

template <class Id>
  requires std::is_enum_v<Id>
constexpr size_t index(Id id) {
  return static_cast<size_t>(id);
}

}  // namespace ballast
