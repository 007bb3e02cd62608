// Holds the emulator's reading of the PTX manual to CuTe's. It passes by compiling.
#include <cute/atom/mma_traits_sm80.hpp>

#include "cuda/emulator/fragments.h"

namespace ballast::cuda::emulator {
namespace {

using Traits = cute::MMA_Traits<cute::SM80_16x8x16_F32BF16BF16F32_TN>;

// CuTe maps a lane and an element to a place in a matrix that lies column by column.
template <class Layout>
constexpr bool agrees(Holder (*holder_in)(int, int), int rows, int columns) {
  for (int place = 0; place < rows * columns; ++place) {
    const Holder holder = holder_in(place % rows, place / rows);
    if (Layout()(holder.lane, holder.element) != place) return false;
  }
  return true;
}

static_assert(agrees<Traits::ALayout>(holder_in_a, 16, 16));
static_assert(agrees<Traits::BLayout>(holder_in_b, 8, 16));
static_assert(agrees<Traits::CLayout>(holder_in_c, 16, 8));

}  // namespace
}  // namespace ballast::cuda::emulator
