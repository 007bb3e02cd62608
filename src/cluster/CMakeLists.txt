find_package(cereal CONFIG REQUIRED GLOBAL)
find_package(cppzmq CONFIG REQUIRED GLOBAL)

ballast_library(cluster
  SOURCES heartbeat.cc messages.cc rank_group.cc rank_link.cc rank_process.cc shared_memory_exchange.cc
  USES ballast_placement ballast_program cereal::cereal cppzmq)
