#pragma once

#include <optional>
#include <string>

#include "server/access.h"

// What the command line and the --config file say. An empty optional leaves the choice to the plan.
namespace ballast {

struct EngineOptions {
  std::string model;
  std::string device = "auto";
  std::string instruction_set;
  std::string quantization = "none";
  std::optional<int> threads;
  int ranks = 1;
  bool eplb = true;
  int redundant_experts = 0;
  std::string placement_file;
  std::optional<int> max_model_len;
  int max_sequences = 256;
  std::optional<int> max_batched_tokens;
  std::optional<int> pages;
  double max_step_ms = 250;
  bool prefix_cache = true;
  int speculative_tokens = 7;
};

struct ServeOptions {
  EngineOptions engine;
  AccessRules access;
  int port = 8000;
  std::string served_model_name;
  std::string chat_template_file;
};

}  // namespace ballast
