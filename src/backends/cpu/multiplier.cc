#include "backends/cpu/multiplier.h"

#include <algorithm>

namespace ballast::cpu {

Multiplier::Multiplier(ThreadTeam& team, int most_inputs) : team_(team) {
  for (int member = 0; member < team.size(); ++member) workspaces_.emplace_back(most_inputs);
}

void Multiplier::run() {
  size_t tasks = 0;
  pieces_.clear();
  // Products of the same inputs take turns chunk by chunk, so that each chunk is prepared once.
  for (auto first = products_.begin(); first != products_.end();) {
    const Rows inputs = first->inputs;
    const auto end = std::find_if(first, products_.end(), [&](const Product& other) {
      return other.inputs.starts.data() != inputs.starts.data() ||
             other.inputs.first_column != inputs.first_column;
    });
    const size_t chunks = divide_up(inputs.size(), kChunkRows);
    for (size_t chunk = 0; chunk < chunks; ++chunk) {
      const size_t first_row = inputs.size() * chunk / chunks;
      const size_t rows = inputs.size() * (chunk + 1) / chunks - first_row;
      ++last_inputs_id_;
      for (Product product : std::span(first, end)) {
        product.inputs = inputs.part(first_row, rows);
        product.outputs = product.outputs.part(first_row, rows);
        pieces_.push_back({tasks, product, last_inputs_id_});
        tasks += divide_up(product.main.weights.channels, kBand);
      }
    }
    first = end;
  }
  products_.clear();

  team_.run(tasks, [&](size_t task, int member) {
    const Piece& piece = *std::prev(std::ranges::upper_bound(pieces_, task, {}, &Piece::first_task));
    multiply(piece.product, static_cast<int>(task - piece.first_task) * kBand, piece.inputs_id,
             workspaces_[member]);
  });
}

}  // namespace ballast::cpu
