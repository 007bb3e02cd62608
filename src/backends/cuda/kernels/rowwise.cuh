#pragma once

#include "backends/cuda/kernels/common.cuh"

// A block takes one row through a series of ops, so that they cost one launch.
namespace ballast::cuda {
namespace row {

struct Row {
  int number;
  RowInfo info;
};

template <class Work>
BALLAST_DEVICE void for_columns(int count, Work work) {
  for (int column = thread_index(); column < count; column += Rowwise::kThreads) work(column);
}

BALLAST_DEVICE void apply(const Embed& op, const Row& row) {
  const Matrix& table = op.table;
  const Token given = row.info.token;
  // After a pick that failed, the host drops this row's result.
  const Token token = given >= 0 ? given : Most()(0, op.picked[awaited_token(given)]);
  for_columns(table.inputs, [&](int column) {
    const std::byte* const stored = table.data + table.offset(token, column);
    const float value = table.format == Format::f32 ? *reinterpret_cast<const float*>(stored)
                        : table.format == Format::bf16
                            ? from_bf16(*reinterpret_cast<const Bf16*>(stored))
                            : from_bf16(widen_fp8_pair(uint32_t(*stored) << 8)) *
                                  table.block_scales(token)[column / 128] * table.channel_scales()[token];
    op.output[row.number][column] = value * op.scale;
  });
}

// The block shares a whole row, and its warps take a head each.
BALLAST_DEVICE void apply(const Norm& op, const Row& row) {
  const bool is_whole = op.parts == 1;
  const int team = is_whole ? Rowwise::kThreads : kWarp;
  for (int part = thread_index() / team; part < op.parts; part += Rowwise::kThreads / team) {
    const float* const input = op.input[row.number] + part * op.width;
    float squares = 0;
    for (int at = thread_index() % team; at < op.width; at += team)
      squares = fmaf(input[at], input[at], squares);
    squares =
        is_whole ? reduce_block<Rowwise::kThreads>(squares, Plus(), reinterpret_cast<float*>(shared_memory()))
                 : reduce_lanes(squares, Plus());
    const float factor = 1 / sqrtf(squares / float(op.width) + op.epsilon);
    for (int at = thread_index() % team; at < op.width; at += team)
      op.output[row.number][part * op.width + at] = input[at] * factor * op.weight[at];
  }
}

BALLAST_DEVICE void apply(const Add& op, const Row& row) {
  for_columns(op.width, [&](int at) { op.sum[row.number][at] += op.scale * op.input[row.number][at]; });
}

BALLAST_DEVICE void apply(const Clip& op, const Row& row) {
  for_columns(op.width, [&](int at) {
    float& value = op.values[row.number][at];
    value = value > op.limit ? op.limit : value < -op.limit ? -op.limit : value;
  });
}

BALLAST_DEVICE void apply(const Gate& op, const Row& row) {
  const float factor = sigmoid(op.gate[row.number][0]);
  for_columns(op.width, [&](int at) { op.values[row.number][at] *= factor; });
}

BALLAST_DEVICE void apply(const Rotate& op, const Row& row) {
  for_columns(op.heads * op.pairs, [&](int number) {
    const int pair = number % op.pairs;
    const float angle = float(row.info.position) * op.frequencies[pair];
    const float cosine = cosf(angle) * op.magnitude;
    const float sine = sinf(angle) * op.magnitude;
    float* const head = op.values[row.number] + number / op.pairs * op.head_width;
    float& x = head[op.interleaved ? 2 * pair : pair];
    float& y = head[op.interleaved ? 2 * pair + 1 : op.pairs + pair];
    const float turned = x * cosine - y * sine;
    y = y * cosine + x * sine;
    x = turned;
  });
}

BALLAST_DEVICE void apply(const Remember& op, const Row& row) {
  const CacheView& cache = op.cache;
  const int key_stride = padded(cache.key_width);
  const int stride = key_stride + padded(cache.value_width);
  const int rest_width = cache.key_width - op.key_width + cache.value_width;
  const int position = row.info.position % kPageTokens;
  for_columns(cache.heads * stride, [&](int number) {
    const int head = number / stride;
    const int at = number % stride;
    const float* const rest = op.rest[row.number] + head * rest_width;
    if (at < key_stride) {
      cache.keys(row.info.page, head)[position][at] =
          to_bf16(at < op.key_width      ? op.keys[row.number][head * op.key_width + at]
                  : at < cache.key_width ? rest[at - op.key_width]
                                         : 0);
    } else {
      cache.values(row.info.page, head)[position][at - key_stride] =
          to_bf16(at - key_stride < rest_width ? rest[at - key_stride] : 0);
    }
  });
}

BALLAST_DEVICE void apply(const Narrow& op, const Row& row) {
  const int step = padded(op.width);
  for_columns(op.parts * step, [&](int at) {
    op.output[row.number][at] =
        to_bf16(at % step < op.width ? op.input[row.number][at / step * op.input_step + at % step] : 0);
  });
}

BALLAST_DEVICE void apply(const Copy& op, const Row& row) {
  const float* const input = op.input[op.from_source ? row.info.source : row.number];
  for_columns(op.parts * op.width, [&](int number) {
    const int part = number / op.width;
    op.output[row.number][part * op.output_step + number % op.width] =
        input[part * op.input_step + number % op.width];
  });
}

}  // namespace row

BALLAST_DEVICE void run(const Rowwise& rowwise) {
  if (block_index().x >= rowwise.view->rows) return;
  const row::Row row{block_index().x, rowwise.view->row_infos[block_index().x]};
  for (int number = 0; number < rowwise.count; ++number) {
    const row::Step& step = reinterpret_cast<const row::Step*>(rowwise.steps)[number];
    using Kind = row::Step::Kind;
    switch (step.kind) {
      case Kind::embed:
        apply(step.embed, row);
        break;
      case Kind::norm:
        apply(step.norm, row);
        break;
      case Kind::add:
        apply(step.add, row);
        break;
      case Kind::clip:
        apply(step.clip, row);
        break;
      case Kind::gate:
        apply(step.gate, row);
        break;
      case Kind::rotate:
        apply(step.rotate, row);
        break;
      case Kind::remember:
        apply(step.remember, row);
        break;
      case Kind::narrow:
        apply(step.narrow, row);
        break;
      case Kind::copy:
        apply(step.copy, row);
        break;
    }
    sync_block();
  }
}

}  // namespace ballast::cuda
