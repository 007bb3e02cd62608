#include "app/demo.h"

#include <algorithm>
#include <future>
#include <nlohmann/json.hpp>
#include <numeric>

#include "app/api_client.h"
#include "app/serve.h"
#include "base/log.h"
#include "base/user_files.h"

namespace ballast {
namespace {

using nlohmann::json;

constexpr const char* kLongQuestion = "Why does a ship carry ballast? Answer in one paragraph.";

// Returns each token with its logprob. `on_text` gets the answer piece by piece.
json ask(const ApiClient& client, const char* question,
         const std::function<void(const std::string&)>& on_text) {
  const json request{{"messages", {{{"role", "user"}, {"content", question}}}},
                     {"temperature", 0},
                     {"max_tokens", 160},
                     {"logprobs", true}};
  json tokens = json::array();
  client.stream("/v1/chat/completions", request, [&](const json& event) {
    const json& choice = event["choices"][0];
    if (const json piece = choice["delta"].value("content", json()); piece.is_string()) on_text(piece);
    if (!choice.contains("/logprobs/content/0"_json_pointer)) return;
    for (const json& token : choice["logprobs"]["content"]) tokens.push_back(token);
  });
  return tokens;
}

json ask_aloud(const ApiClient& client, const char* question) {
  fmt::println("\n> {}", question);
  json tokens = ask(client, question, [](std::string piece) {
    std::ranges::replace(piece, '\n', ' ');
    fmt::print("{}", printable(piece));
    flush_standard_output();
  });
  fmt::println("");
  return tokens;
}

void show_layer(const char* title, const LayerPlacement& layer, std::span<const double> loads) {
  constexpr double kMeanWidth = 30;
  const std::vector<double> totals = rank_loads(layer, loads);
  const double mean = std::reduce(totals.begin(), totals.end()) / static_cast<double>(totals.size());
  for (size_t rank = 0; rank < totals.size(); ++rank) {
    fmt::println("  {:<8}rank {} {:>7.0f} {:█<{}}", rank == 0 ? title : "", rank, totals[rank], "",
                 std::lround(kMeanWidth * totals[rank] / mean));
  }
}

void show_loads(const Balancer& balancer, const Placement& before) {
  Loads loads;
  const BalancerStatus status = balancer.status();
  for (const auto& counts : status.loads.totals) loads.emplace_back(counts.begin(), counts.end());
  const Placement& after = status.layout.placement;
  size_t worst = 0;
  for (size_t layer = 0; layer < before.size(); ++layer) {
    if (heaviest_load(before[layer], loads[layer]) > heaviest_load(before[worst], loads[worst]))
      worst = layer;
  }
  fmt::println("\nTokens sent to each rank's experts in layer {}, the most uneven:",
               index(status.layout.topology.layers[worst]));
  show_layer("before", before[worst], loads[worst]);
  show_layer("after", after[worst], loads[worst]);
  fmt::println("Balancedness over all layers: {:.3f} before, {:.3f} after.", balancedness(before, loads),
               balancedness(after, loads));
}

}  // namespace

void demo(const ServeOptions& options) {
  if (!options.engine.eplb) fail("the demo moves experts, which --no-enable-eplb forbids");
  Server server(options);
  const Balancer* const balancer = server.deployment().balancer();
  if (balancer == nullptr) fail("the demo moves experts, and this model has none");
  const ApiClient client(server.url());
  ask_aloud(client, "1+1=?");
  const json expected = ask_aloud(client, kLongQuestion);

  fmt::println("\nAsking that again, for as long as it takes to rebalance the experts...");
  const Placement before = balancer->status().layout.placement;
  std::future<json> rebalanced;
  const auto start_rebalance = [&](const std::string& /*text*/) {
    if (!rebalanced.valid())
      rebalanced =
          std::async(std::launch::async, [&] { return client.post("/eplb/rebalance", json::object()); });
  };
  size_t compared = 0;
  do {
    if (ask(client, kLongQuestion, start_rebalance) != expected)
      fail("the answer changed during the rebalance");
    compared += expected.size();
    start_rebalance({});
  } while (rebalanced.wait_for(Clock::duration::zero()) != std::future_status::ready);
  const json result = rebalanced.get();
  if (ask(client, kLongQuestion, [](const std::string&) {}) != expected)
    fail("the answer changed after the rebalance");

  show_loads(*balancer, before);
  fmt::println(
      "\n{} experts moved in {:.1f} s. No token changed: all {} during the move and {} after it have the "
      "same logprobs, bit for bit.",
      result["moved"].get<int>(), result["seconds"].get<double>(), compared, expected.size());
}

}  // namespace ballast
