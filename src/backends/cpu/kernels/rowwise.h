#pragma once

#include <span>

#include "backends/host/routing.h"

// The ops that work on one row at a time. Memory sets their pace, so one instruction set serves.
namespace ballast::cpu {

void normalize(std::span<const float> input, std::span<const float> weight, float epsilon, float* output);
void add_scaled(std::span<const float> input, float scale, float* sum);
void scale_by(std::span<float> values, float factor);

// `turns` has the cosines and then the sines.
void rotate(float* head, std::span<const float> turns, bool interleaved);

// The weighted sum of results in bfloat16.
void sum_results(std::span<const Choice> choices, std::span<float* const> results, std::span<float> output);

}  // namespace ballast::cpu
