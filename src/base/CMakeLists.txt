find_package(Threads REQUIRED)
find_package(fmt CONFIG REQUIRED GLOBAL)
find_package(hwy CONFIG REQUIRED GLOBAL)
find_package(nlohmann_json CONFIG REQUIRED GLOBAL)
find_package(spdlog CONFIG REQUIRED GLOBAL)

ballast_library(base
  SOURCES doorbell.cc file.cc hash.cc host.cc log.cc region.cc thread_team.cc user_files.cc weights.cc
  USES Threads::Threads fmt::fmt hwy::hwy nlohmann_json::nlohmann_json spdlog::spdlog)
