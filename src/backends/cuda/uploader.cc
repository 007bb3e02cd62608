#include "backends/cuda/uploader.h"

#include <algorithm>
#include <array>
#include <boost/scope/scope_exit.hpp>
#include <cstring>

namespace ballast::cuda {
namespace {

// A lane's 16 inputs of one channel at a time.
template <class Element>
void pack_as(const Tile& tile, const Matrix& packed, const auto& element_at) {
  for (int row = 0; row < packed.strips() * kStrip; ++row) {
    for (int first = 0; first < packed.slabs() * kSlab; first += 16) {
      std::array<Element, 16> run{};
      for (int at = 0; row < tile.rows && at < std::min(16, tile.columns - first); ++at)
        run[at] = element_at(row, first + at);
      for (size_t word = 0; sizeof(Element) == 1 && word < run.size(); word += 4)
        std::swap(run[word + 1], run[word + 2]);
      for (int at = 0; at < 16; at += 16 / sizeof(Element))
        std::memcpy(packed.data + packed.offset(row, first + at), &run[at], 16);
    }
  }
}

template <class Element>
void pack_stored(const Tile& tile, const Matrix& packed) {
  const size_t row_step = tile.column_major ? 1 : tile.columns;
  const size_t column_step = tile.column_major ? tile.rows : 1;
  pack_as<Element>(tile, packed, [&](size_t row, size_t column) {
    Element element;
    std::memcpy(&element, &tile.elements[(row * row_step + column * column_step) * sizeof element],
                sizeof element);
    return element;
  });
}

// As a matrix of its own.
void pack(const Tile& tile, const Matrix& packed) {
  if (packed.format == Format::f32)
    return pack_as<float>(tile, packed, [&](int row, int column) { return tile.value(row, column); });
  if (packed.format == Format::bf16) return pack_stored<Bf16>(tile, packed);
  pack_stored<uint8_t>(tile, packed);
  for (int row = 0; row < tile.rows; ++row)
    packed.channel_scales()[row] = tile.row_scales.empty() ? 1 : tile.row_scales[row];
  for (int row = 0; row < tile.rows; row += kScaleBlock) {
    for (int column = 0; column < tile.columns; column += kScaleBlock)
      packed.block_scales(row)[column / kScaleBlock] = tile.block_scale(row, column);
  }
}

}  // namespace

// Twice as many lanes as threads, so that a thread packs while its last tile travels.
Uploader::Uploader(int gpu, int threads) {
  for (int lane = 0; lane < 2 * threads; ++lane) idle_.push_back({Stream(gpu)});
}

void Uploader::upload(const Tile& tile, const Matrix& matrix) {
  std::unique_lock lock(mutex_);
  Lane lane = std::move(idle_.front());
  idle_.pop_front();
  lock.unlock();
  const boost::scope::scope_exit give_back([&] {
    lock.lock();
    idle_.push_back(std::move(lane));
  });

  lane.stream.synchronize();
  Matrix packed{nullptr, matrix.format, tile.rows, tile.columns};
  if (const size_t bytes = std::max<size_t>(packed.bytes(), 1 << 20); lane.bytes < bytes) {
    lane.pinned = allocate_pinned(lane.stream.gpu(), bytes);
    lane.bytes = bytes;
  }
  packed.data = lane.pinned.get();
  pack(tile, packed);
  lane.stream.scatter(matrix.data + matrix.slab_offset(tile.first_row / kStrip, tile.first_column / kSlab),
                      matrix.slab_offset(1, 0), packed.data, packed.slab_offset(1, 0), packed.strips());
  if (matrix.format == Format::fp8) {
    if (tile.first_column == 0)
      lane.stream.copy(matrix.channel_scales() + tile.first_row, packed.channel_scales(),
                       tile.rows * sizeof(float));
    lane.stream.scatter(matrix.block_scales(tile.first_row) + tile.first_column / kScaleBlock,
                        matrix.blocks_across() * sizeof(float), packed.block_scales(0),
                        packed.blocks_across() * sizeof(float), divide_up(tile.rows, kScaleBlock));
  }
}

void Uploader::finish() {
  const std::scoped_lock lock(mutex_);
  for (const Lane& lane : idle_) lane.stream.synchronize();
}

}  // namespace ballast::cuda
