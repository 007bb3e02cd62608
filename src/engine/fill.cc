#include "engine/fill.h"

#include <algorithm>

#include "base/hash.h"

namespace ballast {

void Fill::finish(const WeightSource& weights, Tile& tile) const {
  const uint64_t place = hash_text(matrix->name) + (uint64_t(tile.first_row) << 32) + tile.first_column;
  digest->hash += hash_bytes(std::as_bytes(std::span(tile.block_scales)), hash_bytes(tile.elements, place));
  digest->bytes += tile.elements.size();
  weights.convert(*matrix, tile);
  sink(tile);
}

void fill_now(std::span<const Fill> fills, const WeightSource& weights, ThreadTeam& team,
              const std::function<void(double)>& progress) {
  std::vector<size_t> first_tiles{0};
  const auto boundary = [&](const Fill& fill, int64_t part) {
    return static_cast<int>(weights.tile_count(*fill.matrix) * part / fill.parts);
  };
  for (const Fill& fill : fills) {
    first_tiles.push_back(first_tiles.back() + boundary(fill, fill.part + 1) - boundary(fill, fill.part));
  }
  const size_t total = first_tiles.back();

  std::vector<Tile> tiles(team.size());
  std::atomic<size_t> done = 0;
  std::atomic<bool> failed = false;
  Clock::time_point next_report = Clock::now();
  team.run(total, [&](size_t task, int member) {
    if (failed) return;
    const auto first_tile = std::prev(std::ranges::upper_bound(first_tiles, task));
    const Fill& fill = fills[first_tile - first_tiles.begin()];
    try {
      weights.read(*fill.matrix, boundary(fill, fill.part) + static_cast<int>(task - *first_tile),
                   tiles[member]);
      fill.finish(weights, tiles[member]);
    } catch (...) {
      failed = true;
      throw;
    }
    ++done;
    if (member == 0 && Clock::now() >= next_report) {
      progress(static_cast<double>(done) / static_cast<double>(total));
      next_report = Clock::now() + std::chrono::milliseconds(100);
    }
  });
}

}  // namespace ballast
