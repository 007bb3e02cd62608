#include "app/eplb_config.h"

#include <functional>
#include <map>
#include <nlohmann/json.hpp>

#include "app/suggestion.h"
#include "base/error.h"
#include "base/log.h"

namespace ballast {
namespace {

using nlohmann::json;

constexpr const char* kEnableKey = "enable_eplb";

// No message quotes a value, since one of them is a password.
struct Setting {
  const std::string& key;
  const json& value;

  int number() const {
    if (!value.is_number_unsigned()) fail("--eplb-config: {} takes a whole number of 0 or more", key);
    return static_cast<int>(std::min(value.get<uint64_t>(), uint64_t{1} << 24));
  }
  bool flag() const {
    if (!value.is_boolean()) fail("--eplb-config: {} takes true or false", key);
    return value;
  }
  std::string text() const {
    if (!value.is_string() && !value.is_number_unsigned()) fail("--eplb-config: {} takes text", key);
    return value.is_string() ? value.get<std::string>() : value.dump();
  }
};

}  // namespace

void read_eplb_config(const std::string& text, EngineOptions& engine, FastDeployOptions& fastdeploy) {
  const auto replicas = [&](Setting setting) { engine.redundant_experts = setting.number(); };
  const auto not_needed = [](Setting setting) {
    log_info("--eplb-config: {} is not needed here", setting.key);
  };
  const std::map<std::string, std::function<void(Setting)>> readers{
      {"redundant_experts_num", replicas},
      {"num_redundant_experts", replicas},
      {kEnableKey, [&](Setting setting) { engine.eplb = setting.flag(); }},
      {"redundant_expert_api_user", [&](Setting setting) { fastdeploy.user = setting.text(); }},
      {"redundant_expert_api_password", [&](Setting setting) { fastdeploy.password = setting.text(); }},
      {"redundant_expert_ip_shm_size",
       [&](Setting setting) { fastdeploy.most_ips_bytes = setting.number(); }},
      {"redundant_expert_meta_dir", [&](Setting setting) { fastdeploy.tables_folder = setting.text(); }},
      {"model_use_safetensors",
       [](Setting setting) {
         if (!setting.flag())
           fail("--eplb-config: {} cannot be false: experts come from safetensors", setting.key);
       }},
      {"redundant_expert_eplb_strategy", not_needed},
      {"redundant_expert_dump_workload_interval", not_needed},
      {"redundant_expert_async_load_model_shmem_size_gb", not_needed},
      {"redundant_expert_enable_schedule_cordon", not_needed},
      {"model_use_offline_quant", not_needed},
      {"moe_quant_type", not_needed}};

  const json config = json::parse(text, nullptr, false);
  if (!config.is_object())
    fail(R"(--eplb-config takes a JSON object, such as '{{"redundant_experts_num": 8}}')");
  for (const auto& [key, value] : config.items()) {
    if (const auto reader = readers.find(key); reader != readers.end()) {
      reader->second({key, value});
      continue;
    }
    std::vector<std::string> keys;
    for (const auto& [known, reader] : readers) keys.push_back(known);
    fail("--eplb-config has no key {:?}{}", key, suggestion(key, keys));
  }
}

bool sets_enable_eplb(const std::string& text) {
  return json::parse(text, nullptr, false).contains(kEnableKey);
}

}  // namespace ballast
