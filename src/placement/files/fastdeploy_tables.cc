#include "placement/files/fastdeploy_tables.h"

#include <nlohmann/json.hpp>

namespace ballast {

nlohmann::json fastdeploy_tables(const std::vector<SlotRow>& rows,
                                 const std::vector<std::vector<uint64_t>>& tokens) {
  const size_t experts = tokens.front().size();
  std::vector slots(rows.size(), std::vector<std::vector<int>>(experts));
  std::vector copies(rows.size(), std::vector<int>(experts));
  int most_copies = 0;
  for (size_t layer = 0; layer < rows.size(); ++layer) {
    for (int slot = 0; slot < std::ssize(rows[layer]); ++slot) {
      const int expert = rows[layer][slot];
      if (expert < 0) continue;
      slots[layer][expert].push_back(slot);
      most_copies = std::max(most_copies, ++copies[layer][expert]);
    }
  }
  for (auto& layer : slots) {
    for (std::vector<int>& of_expert : layer) of_expert.resize(most_copies, -1);
  }
  return {{"ep_rank_to_expert_id_list", rows},
          {"expert_id_to_ep_rank_array", slots},
          {"expert_in_rank_num_list", copies},
          {"tokens_per_expert_stats_list", tokens}};
}

}  // namespace ballast
