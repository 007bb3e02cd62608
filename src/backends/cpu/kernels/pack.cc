#include "backends/cpu/kernels/pack.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/pack.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/kernels/quantize-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ballast::cpu::HWY_NAMESPACE {
namespace {

// One block of one panel of a tile, as lines of elements `stride` bytes apart. A line is a channel, or an
// input if the tile is column-major.
struct Source {
  const std::byte* corner;
  size_t stride;
};

// At the matrix's edges, the block is copied to `spare` and filled up with zeros.
Source locate(const Tile& tile, int row, int column, std::byte* spare) {
  struct Axis {
    int first, size, wanted;
    size_t present() const { return std::clamp(size - first, 0, wanted); }
  };
  Axis lines{row, tile.rows, kPanel};
  Axis along{column, tile.columns, kBlock};
  if (tile.column_major) std::swap(lines, along);
  const size_t element = bytes_of(tile.dtype);
  const size_t stride = along.size * element;
  const size_t offset = lines.first * stride + along.first * element;
  if (lines.present() * along.present() == kPanel * kBlock) return {&tile.elements[offset], stride};

  std::memset(spare, 0, kPanel * kBlock * element);
  for (size_t line = 0; along.present() != 0 && line < lines.present(); ++line) {
    std::memcpy(spare + line * along.wanted * element, &tile.elements[offset + line * stride],
                along.present() * element);
  }
  return {spare, along.wanted * element};
}

// Writes [word][channel], where a word holds consecutive inputs of its channel.
void gather_words(Source source, size_t element, bool column_major, Word* words) {
  const int count = kBlock * element / sizeof(Word);
  if (!column_major) {
    for (int channel = 0; channel < kPanel; channel += kLanes) {
      for (int first = 0; first < count; first += kLanes) {
        const auto square =
            load_transposed(source.corner + channel * source.stride + first * sizeof(Word), source.stride);
        BALLAST_UNROLLED for (int i = 0; i < kLanes; ++i)
            Store(square[i], u32, words + (first + i) * kPanel + channel);
      }
    }
    return;
  }
  for (int word = 0; word < count; ++word, words += kPanel) {
    const auto line = [&](auto tag, int input, int channel) HWY_ATTR {
      const std::byte* const start = source.corner + (word * sizeof(Word) / element + input) * source.stride;
      return LoadU(tag, reinterpret_cast<const hn::TFromD<decltype(tag)>*>(start) + channel);
    };
    if (element == 1) {
      StoreInterleaved4(line(u8, 0, 0), line(u8, 1, 0), line(u8, 2, 0), line(u8, 3, 0), u8,
                        reinterpret_cast<uint8_t*>(words));
    } else if (element == 2) {
      for (const int channel : {0, kPanel / 2}) {
        StoreInterleaved2(line(u16, 0, channel), line(u16, 1, channel), u16,
                          reinterpret_cast<uint16_t*>(words + channel));
      }
    } else {
      for (int channel = 0; channel < kPanel; channel += kLanes)
        Store(line(u32, 0, channel), u32, words + channel);
    }
  }
}

template <class Codec>
void widen_block(const Word* words, Floats scales, WeightBlock& block) {
  scales = Mul(scales, Set(f32, Codec::kScale));
  for (int word = 0; word < kBlockWords<Codec>; ++word) {
    const Words stored = Codec::arrange(Load(u32, words + word * kPanel));
    BALLAST_UNROLLED for (int step = 0; step < Codec::kSteps; ++step) {
      block[word * Codec::kSteps + step] = Mul(BitCast(f32, Codec::decode(stored, step)), scales);
    }
  }
}

// For a matrix whose format is not the tile's: by way of floats, a vector of channels at a time.
void convert_words(const Word* words, const Tile& tile, int row, int column, Format format, Word* packed) {
  for (int lane = 0; lane < kPanel; lane += kLanes) {
    Floats scales = Set(f32, tile.block_scale(row, column));
    if (row + lane < std::ssize(tile.row_scales)) {
      scales = Mul(scales, LoadN(f32, &tile.row_scales[row + lane], tile.rows - row - lane));
    }
    const auto widen = tile.dtype == Dtype::fp8    ? widen_block<Fp8ToFloat>
                       : tile.dtype == Dtype::bf16 ? widen_block<Bf16ToFloat>
                       : tile.dtype == Dtype::f16  ? widen_block<F16ToFloat>
                                                   : widen_block<Plain<FloatDot>>;
    WeightBlock block;
    widen(words + lane, scales, block);
    const auto quantize_as = [&]<class Codec>(Codec codec) HWY_ATTR {
      quantize(codec, block, packed + lane,
               reinterpret_cast<hwy::bfloat16_t*>(packed + kBlockWords<Codec> * kPanel) + lane);
    };
    if (format == Format::int8) {
      quantize_as(Int8Codec());
    } else if (format == Format::int4) {
      quantize_as(Int4Codec());
    } else {
      for (int input = 0; input < kBlock; ++input)
        Store(BitCast(u32, block[input]), u32, packed + input * kPanel + lane);
    }
  }
}

void pack_panels(const Tile& tile, const PackedMatrix& matrix) {
  const bool keeps_values = matrix.block_bytes() == kBlock * bytes_of(tile.dtype);
  alignas(64) std::byte spare[kPanel * kBlock * sizeof(float)];
  alignas(64) Word words[kPanel * kBlock];
  for (int row = 0; row < tile.rows; row += kPanel) {
    for (int column = 0; column < tile.columns; column += kBlock) {
      const size_t block = (tile.first_column + column) / kBlock;
      auto* const packed =
          reinterpret_cast<Word*>(matrix.panel(tile.first_row + row) + block * kPanel * matrix.block_bytes());
      gather_words(locate(tile, row, column, spare), bytes_of(tile.dtype), tile.column_major, words);
      if (!keeps_values) {
        convert_words(words, tile, row, column, matrix.format, packed);
        continue;
      }
      with_codec(matrix.format, [&]<class Codec>(Codec) HWY_ATTR {
        for (int i = 0; i < kBlockWords<Codec> * kPanel; i += kLanes) {
          Store(Codec::arrange(Load(u32, words + i)), u32, packed + i);
        }
      });
    }
  }
}

void read_channel(const PackedMatrix& matrix, int channel, std::span<float> values) {
  const auto* const words =
      reinterpret_cast<const Word*>(matrix.panel(channel / kPanel * kPanel)) + channel % kPanel;
  for (size_t i = 0; i < values.size(); ++i) {
    const Word bits =
        matrix.format == Format::f32 ? words[i * kPanel] : words[i / 2 * kPanel] >> (i % 2 * 16) << 16;
    values[i] = std::bit_cast<float>(bits);
  }
}

}  // namespace
}  // namespace ballast::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ballast::cpu {
namespace {

HWY_EXPORT(pack_panels);
HWY_EXPORT(read_channel);

void pack_scales(const Tile& tile, const PackedMatrix& matrix) {
  for (int row = 0; row < tile.rows; row += kBlock) {
    for (int column = 0; column < tile.columns; column += kBlock) {
      matrix.block_scales(tile.first_row + row)[(tile.first_column + column) / kBlock] =
          tile.block_scale(row, column);
    }
  }
  for (int row = 0; tile.first_column == 0 && row < tile.rows; ++row) {
    matrix.channel_scales()[tile.first_row + row] = tile.row_scales.empty() ? 1 : tile.row_scales[row];
  }
}

}  // namespace

void pack(const Tile& tile, const PackedMatrix& matrix) {
  HWY_DYNAMIC_DISPATCH(pack_panels)(tile, matrix);
  if (matrix.format == Format::fp8) pack_scales(tile, matrix);
}

void unpack_channel(const PackedMatrix& matrix, int channel, std::span<float> values) {
  HWY_DYNAMIC_DISPATCH(read_channel)(matrix, channel, values);
}

}  // namespace ballast::cpu
#endif
