#pragma once

#include "app/options.h"

namespace ballast {

struct BenchOptions {
  int prompt = 512;
  int generate = 64;
  int sequences = 1;
  int repetitions = 3;
  std::string routing_file;
  int skew_every = 0;
  bool reshuffle = false;
  bool as_json = false;
};

// Times random prompts through the real engine, and the hardware's limits between them.
void bench(const EngineOptions& engine, const BenchOptions& options);

}  // namespace ballast
