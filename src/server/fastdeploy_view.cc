#include "server/fastdeploy_view.h"

#include <nlohmann/json.hpp>

#include "placement/files/fastdeploy_tables.h"
#include "server/api_error.h"
#include "server/fields.h"

namespace ballast {
namespace {

using nlohmann::json;

// For how long FastDeploy shows how a rearrangement ended.
constexpr std::chrono::seconds kEndShownFor{30};

json success(json fields = json::object()) {
  fields.update({{"code", 0}, {"msg", "ok"}});
  return fields;
}

template <class Row>
std::vector<Row> with_dense_layers(std::vector<Row> rows, const Topology& topology, int model_layers,
                                   const Row& dense) {
  std::vector<Row> all(model_layers, dense);
  for (size_t row = 0; row < rows.size(); ++row) all[index(topology.layers[row])] = std::move(rows[row]);
  return all;
}

Loads read_counts(const json* data, const Topology& topology, int model_layers) {
  const auto is_row = [&](const json& row) {
    return row.is_array() && std::ssize(row) == topology.experts &&
           std::ranges::all_of(
               row, [](const json& count) { return count.is_number() && count >= 0 && count <= 1e18; });
  };
  if (data == nullptr || !data->is_array() || std::ssize(*data) != model_layers ||
      !std::ranges::all_of(*data, is_row)) {
    refuse("data", fmt::format("must be {} lists of {} token counts", model_layers, topology.experts));
  }
  Loads loads;
  for (const LayerId layer : topology.layers) loads.push_back((*data)[index(layer)]);
  return loads;
}

// The ranks need no introduction, so the list is checked and never dialled.
void check_ips(const json* ips, size_t most_bytes) {
  if (ips == nullptr || !ips->is_array() || !std::ranges::all_of(*ips, &json::is_string))
    refuse("ips", R"(must be a list of "host:port")");
  size_t bytes = 0;
  for (const json& ip : *ips) bytes += ip.get_ref<const std::string&>().size() + 1;
  if (bytes > most_bytes + 1)
    throw ApiError(500, fmt::format("'ips' is longer than redundant_expert_ip_shm_size, {}", most_bytes));
}

}  // namespace

const char* FastDeployView::Progress::state() const {
  if (running != 0) return "DOING";
  return ended && error.empty() && Clock::now() < *ended + kEndShownFor ? "DONE" : "FREE";
}

json FastDeployView::rearrange(const json& body) {
  const Fields fields(body);
  const std::string action = fields.text("action").value_or("");
  const std::scoped_lock lock(mutex_);
  if (action.empty()) {
    if (const std::scoped_lock inner(progress_->mutex); progress_->state() != std::string_view("FREE"))
      fail("the state is {}, and a rearrangement starts only from FREE", progress_->state());
    check_ips(fields.find("ips"), settings_.most_ips_bytes);
    start({});
  } else if (action == "recv_expert_weight") {
    start({.loads =
               read_counts(fields.find("data"), balancer_.status().layout.topology, settings_.model_layers)});
  } else if (action == "update_weight_from_tensor") {
    fail("the role is mixed, not prefill: a rearrangement commits by itself");
  } else {
    fail("there is no action {:.40?}", action);
  }
  return success();
}

void FastDeployView::start(RebalanceRequest request) {
  const auto end = [progress = progress_](const std::string& error) {
    const std::scoped_lock lock(progress->mutex);
    --progress->running;
    progress->ended = Clock::now();
    progress->error = error;
    progress->swaps += error.empty() ? 1 : 0;
  };
  take_over_swaps();
  at_start_ = {{std::nullopt, counts_of({})}};
  for (int rank = 0, ranks = balancer_.status().layout.topology.ranks; rank < ranks; ++rank)
    at_start_[static_cast<RankId>(rank)] = counts_of(static_cast<RankId>(rank));
  {
    const std::scoped_lock lock(progress_->mutex);
    ++progress_->running;
  }
  try {
    balancer_.rebalance(std::move(request), [end](const RebalanceResult& result) { end(result.error); });
  } catch (const Error& error) {
    end(error.what());
    throw;
  }
}

// A rearrangement that succeeded clears the counts that it was planned from.
void FastDeployView::take_over_swaps() {
  const std::scoped_lock lock(progress_->mutex);
  if (std::exchange(swaps_seen_, progress_->swaps) != progress_->swaps) cleared_ = at_start_;
}

Counts FastDeployView::counts_of(std::optional<RankId> rank) const {
  return rank ? balancer_.counts_of(*rank) : balancer_.status().loads.totals;
}

json FastDeployView::token_counts(const json& body, std::optional<RankId> rank) {
  const bool clear = Fields(body).flag("clear_stat").value_or(false);
  const std::scoped_lock lock(mutex_);
  take_over_swaps();
  const Counts totals = counts_of(rank);
  Counts counts = totals;
  for (size_t layer = 0; layer < cleared_[rank].size(); ++layer)
    std::ranges::transform(counts[layer], cleared_[rank][layer], counts[layer].begin(), std::minus());
  if (clear) cleared_[rank] = at_start_[rank] = totals;
  const Topology topology = balancer_.status().layout.topology;
  const std::vector<uint64_t> zeros(topology.experts);
  return success(
      {{"data", json::array({with_dense_layers(counts, topology, settings_.model_layers, zeros)})}});
}

json FastDeployView::check(const json& body) const {
  const Fields fields(body);
  const std::string action = fields.text("action").value_or("");
  if (!action.empty() && action != "check_load_weight_result") return nullptr;
  json reply = success();
  if (fields.flag("check_get_workloads").value_or(false))
    reply["data"] = fastdeploy_tables(balancer_.status(), settings_.model_layers);

  const std::scoped_lock lock(progress_->mutex);
  const bool has_ended = progress_->running == 0 && progress_->ended;
  const bool failed = has_ended && !progress_->error.empty();
  if (action.empty()) {
    reply["status"] = progress_->state();
  } else {
    reply["data"] = {failed ? -1 : has_ended ? 1 : 0};
  }
  if (failed) reply["msg"] = "the last rearrangement failed: " + progress_->error;
  if (failed && action.empty()) reply["code"] = 1;
  return reply;
}

json fastdeploy_tables(const BalancerStatus& status, int model_layers) {
  const Topology& topology = status.layout.topology;
  const Placement layers =
      with_dense_layers(status.layout.placement, topology, model_layers, initial_placement(topology).front());
  std::vector rows(layers.size(), SlotRow(size_t(topology.ranks) * topology.rank_slots, -1));
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    for (int rank = 0; rank < topology.ranks; ++rank) {
      for (int slot = rank * topology.rank_slots; const ExpertId expert : layers[layer][rank])
        rows[layer][slot++] = static_cast<int>(expert);
    }
  }
  json tables = fastdeploy_tables(rows, with_dense_layers(status.loads.totals, topology, model_layers,
                                                          std::vector<uint64_t>(topology.experts)));
  tables.update({{"update_timestamp", status.history.empty() ? 0 : status.history.back().ended_at},
                 {"cost_milliseconds", 0},
                 {"meta_file_name", kFastDeployTablesFile}});
  return tables;
}

}  // namespace ballast
