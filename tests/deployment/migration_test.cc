// Rebalances between ranks that are threads, whose reads of the checkpoint can be delayed and spoilt.
#include <gmock/gmock.h>

#include <fstream>
#include <future>
#include <random>

#include "base/log.h"
#include "checkpoint/scratch_folder.h"
#include "deployment/deployment.h"
#include "deployment/devices.h"
#include "deployment/rank_main.h"

namespace ballast {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr const char* kConfig = R"({"model_type": "qwen2_moe", "hidden_size": 32, "intermediate_size": 32,
  "moe_intermediate_size": 32, "shared_expert_intermediate_size": 32, "num_hidden_layers": 3, "vocab_size": 64,
  "num_attention_heads": 2, "num_key_value_heads": 1, "num_experts": 8, "num_experts_per_tok": 2,
  "max_position_embeddings": 256})";

enum class Disk { sound, slow, hanging, failing, corrupt };

void dawdle() {
  thread_local std::minstd_rand random(std::hash<std::thread::id>()(std::this_thread::get_id()));
  if (random() % 16 == 0) std::this_thread::sleep_for(random() % 300 * 1us);
}

class UnreliableWeights : public WeightSource {
 public:
  UnreliableWeights(std::unique_ptr<WeightSource> inner, const std::atomic<Disk>& disk)
      : inner_(std::move(inner)), disk_(disk) {}

  Dtype dtype(const MatrixRef& matrix) const override { return inner_->dtype(matrix); }
  int tile_count(const MatrixRef& matrix) const override { return inner_->tile_count(matrix); }
  std::vector<float> read(const VectorRef& vector) const override { return inner_->read(vector); }

  void read(const MatrixRef& matrix, int tile_index, Tile& tile) const override {
    disk_.wait(Disk::hanging);
    if (disk_ == Disk::failing) fail("the disk is on fire");
    if (disk_ == Disk::slow) dawdle();
    inner_->read(matrix, tile_index, tile);
    // Scales that differ from expert to expert must move with them.
    for (float& scale : tile.block_scales)
      scale *= 1 + static_cast<float>(std::hash<std::string>()(matrix.name) % 8);
    if (disk_ == Disk::corrupt) tile.elements.back() ^= std::byte{1};
  }
  void convert(const MatrixRef& matrix, Tile& tile) const override {
    if (disk_ == Disk::slow) dawdle();
    inner_->convert(matrix, tile);
  }

 private:
  std::unique_ptr<WeightSource> inner_;
  const std::atomic<Disk>& disk_;
};

class Migrations : public testing::Test {
 protected:
  Migrations() {
    set_log_level(LogLevel::warning);
    std::ofstream(folder_.path() / "config.json") << kConfig;
  }
  ~Migrations() override { set(Disk::sound); }

  void deploy(Timeouts timeouts = {}) {
    const auto open = [this](const ModelChoice& choice) {
      Model model = open_model(choice);
      model.weights = std::make_unique<UnreliableWeights>(std::move(model.weights), disk_);
      return model;
    };
    const auto in_thread = [open](const RankAddress& address) {
      Pulse pulse;
      run_rank(address, pulse, {.open_model = open});
    };
    deployment_.emplace(EngineOptions{.quantization = "block_wise_fp8",
                                      .threads = 2,
                                      .ranks = 3,
                                      .timeouts = timeouts,
                                      .redundant_experts = 4,
                                      .pages = 16,
                                      .prefix_cache = false},
                        folder_.path() / "config.json", Deployment::Hooks{.in_threads = in_thread});
    deployment_->start();
    deployment_->wait_until_ready();
  }

  void set(Disk disk) {
    disk_ = disk;
    disk_.notify_all();
  }

  std::vector<float> generate(int seed) {
    const auto logprobs = std::make_shared<std::vector<float>>();
    const auto done = std::make_shared<std::promise<void>>();
    deployment_->submit({.prompt = std::vector(5 + 9 * seed, seed),
                         .max_tokens = 12,
                         .sampling = {.seed = uint64_t(seed)},
                         .top_logprobs = 0},
                        {}, [=](const Generated& generated) {
                          logprobs->push_back(generated.chosen.logprob);
                          dawdle();  // on the thread that also relays the transactions
                          if (generated.finish != Finish::none) done->set_value();
                        });
    done->get_future().get();
    return *logprobs;
  }

  Placement placement() { return deployment_->balancer()->status().layout.placement; }

  RebalanceResult reshuffle() {
    Placement target = initial_placement(deployment_->plan().experts.topology);
    for (LayerPlacement& layer : target) {
      std::array<int, 8> renamed{0, 1, 2, 3, 4, 5, 6, 7};
      std::ranges::shuffle(renamed, random_);
      for (auto& held : layer) {
        for (ExpertId& expert : held) expert = static_cast<ExpertId>(renamed[index(expert)]);
      }
    }
    sort_experts(target);
    const auto result = std::make_shared<std::promise<RebalanceResult>>();
    deployment_->balancer()->rebalance({.placement = target},
                                       [=](const RebalanceResult& end) { result->set_value(end); });
    return result->get_future().get();
  }

  ScratchFolder folder_;
  std::mt19937 random_{1};
  std::atomic<Disk> disk_ = Disk::sound;
  std::optional<Deployment> deployment_;
};

// BALLAST_SOAK=10000 makes a soak of it.
TEST_F(Migrations, ReshufflesUnderLoadWithRandomDelaysChangeNoBit) {
  const char* const asked = std::getenv("BALLAST_SOAK");
  const int rounds = asked != nullptr ? std::stoi(asked) : 300;
  deploy();
  const std::array wanted{generate(0), generate(1), generate(2), generate(3)};
  set(Disk::slow);
  std::atomic<int> answers = 0;
  std::vector<std::jthread> clients;
  for (int seed = 0; seed < std::ssize(wanted); ++seed) {
    clients.emplace_back([&, seed](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++answers) ASSERT_EQ(generate(seed), wanted[seed]);
    });
  }
  for (int round = 1; round <= rounds; ++round) {
    const RebalanceResult result = reshuffle();
    ASSERT_EQ(result.error, "");
    ASSERT_GT(result.moved, 0);
    if (asked != nullptr && round % std::max(1, rounds / 10) == 0)
      fmt::println("{} rebalances, {} answers, {} KiB resident", round, answers.load(),
                   resident_memory(getpid()) >> 10);
  }
  clients.clear();
  EXPECT_GT(answers, 0);
}

TEST_F(Migrations, AFaultyReadLeavesTheOldPlacementServingAndTheNextOneSucceeds) {
  deploy({.silence = 100ms});
  const std::vector<float> wanted = generate(1);
  for (const auto& [disk, cause] : {std::pair(Disk::failing, "on fire"),
                                    {Disk::corrupt, "not the one first loaded"},
                                    {Disk::hanging, "has not returned for 0.6 s"},
                                    {Disk::hanging, "read of the checkpoint"}}) {
    const Placement before = placement();
    set(disk);
    EXPECT_THAT(reshuffle().error, HasSubstr(cause));
    EXPECT_EQ(placement(), before);
    EXPECT_EQ(generate(1), wanted);
  }
  EXPECT_EQ(deployment_->balancer()->status().totals.failed, 4);
  set(Disk::sound);
  // The reads that hung need a moment to return.
  for (int tries = 0; !reshuffle().error.empty(); std::this_thread::sleep_for(10ms)) ASSERT_LT(++tries, 1000);
  EXPECT_EQ(generate(1), wanted);
}

}  // namespace
}  // namespace ballast
