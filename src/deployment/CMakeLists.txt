# A program that uses it also links ballast_cuda, or the tests' emulator.
ballast_library(deployment
  SOURCES deployment.cc devices.cc host_pool.cc plan.cc prefix_memory.cc rank_main.cc request_router.cc roster.cc saver.cc
    seating.cc state_file.cc supervisor.cc
  USES ballast_backends ballast_balancer ballast_engine ballast_models ballast_placement_files)
