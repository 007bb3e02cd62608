find_package(CLI11 CONFIG REQUIRED)
find_package(CURL REQUIRED)
find_package(indicators CONFIG REQUIRED)

add_executable(ballast
  api_client.cc bench.cc bench_run.cc chat.cc command_line.cc commands.cc config_file.cc demo.cc eplb_config.cc flags.cc
  foreign_flags.cc hardware_probe.cc host_list.cc inspect.cc main.cc plan_command.cc serve.cc server_flags.cc simulate_command.cc
  suggestion.cc)
target_link_libraries(ballast PRIVATE ballast_deployment ballast_cuda ballast_server ballast_simulator
  CLI11::CLI11 CURL::libcurl indicators::indicators yaml-cpp::yaml-cpp)
add_dependencies(ballast ballast_mpi)
target_compile_definitions(ballast PRIVATE BALLAST_VERSION="${PROJECT_VERSION}")
set_target_properties(ballast PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} BUILD_RPATH $ORIGIN)

set_target_properties(ballast PROPERTIES INSTALL_RPATH $ORIGIN/../lib/ballast)
install(TARGETS ballast RUNTIME)
install(TARGETS ballast_mpi LIBRARY DESTINATION lib/ballast)
