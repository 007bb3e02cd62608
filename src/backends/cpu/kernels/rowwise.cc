#include "backends/cpu/kernels/rowwise.h"

#include <cmath>

#include "backends/cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ballast::cpu {

using namespace HWY_NAMESPACE;

void normalize(std::span<const float> input, std::span<const float> weight, float epsilon, float* output) {
  const size_t size = weight.size();
  for (size_t first = 0; first < input.size(); first += size) {
    const float* const values = &input[first];
    std::array<Floats, kPanelVectors> squares;
    squares.fill(Zero(f32));
    size_t i = 0;
    for (; i + kPanel <= size; i += kPanel) {
      BALLAST_UNROLLED for (size_t v = 0; v < squares.size(); ++v) {
        const Floats some = LoadU(f32, values + i + v * kLanes);
        squares[v] = MulAdd(some, some, squares[v]);
      }
    }
    float sum = ReduceSum(f32, Add(Add(squares[0], squares[1]), Add(squares[2], squares[3])));
    for (; i < size; ++i) sum += values[i] * values[i];
    const float factor = 1 / std::sqrt(sum / static_cast<float>(size) + epsilon);
    for (i = 0; i < size; ++i) output[first + i] = values[i] * factor * weight[i];
  }
}

void add_scaled(std::span<const float> input, float scale, float* sum) {
  for (size_t i = 0; i < input.size(); ++i) sum[i] += scale * input[i];
}

void scale_by(std::span<float> values, float factor) {
  for (float& value : values) value *= factor;
}

void rotate(float* head, std::span<const float> turns, bool interleaved) {
  const size_t pairs = turns.size() / 2;
  const auto turn = [&](size_t stride, size_t distance) {
    for (size_t pair = 0; pair < pairs; ++pair) {
      const float x = head[pair * stride];
      const float y = head[pair * stride + distance];
      const float cosine = turns[pair];
      const float sine = turns[pairs + pair];
      head[pair * stride] = x * cosine - y * sine;
      head[pair * stride + distance] = y * cosine + x * sine;
    }
  };
  interleaved ? turn(2, 1) : turn(1, pairs);
}

// Rows are padded to whole cache lines, so whole vectors may be read and written.
void sum_results(std::span<const Choice> choices, std::span<float* const> results, std::span<float> output) {
  for (size_t first = 0; first < output.size(); first += 2 * kLanes) {
    Floats low = Zero(f32);
    Floats high = Zero(f32);
    for (size_t choice = 0; choice < choices.size(); ++choice) {
      const auto* const result = reinterpret_cast<const hwy::bfloat16_t*>(results[choice]) + first;
      const Floats weight = Set(f32, choices[choice].weight);
      low = MulAdd(PromoteTo(f32, Load(half_bf16, result)), weight, low);
      high = MulAdd(PromoteTo(f32, Load(half_bf16, result + kLanes)), weight, high);
    }
    Store(low, f32, output.data() + first);
    Store(high, f32, output.data() + first + kLanes);
  }
}

}  // namespace ballast::cpu
HWY_AFTER_NAMESPACE();
