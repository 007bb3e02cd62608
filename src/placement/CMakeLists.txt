# The planner needs only a C++20 compiler, and this folder is also a project of its own.
cmake_minimum_required(VERSION 3.25)
project(ballast_placement VERSION 0.1.0 LANGUAGES CXX)

add_library(ballast_placement STATIC
  checks.cc placement.cc planner.cc shares.cc
  search/adjust.cc search/board.cc search/bound.cc search/budget.cc search/layer_planner.cc search/layout.cc
  search/origin.cc search/packing.cc search/polish.cc)
find_package(Threads REQUIRED)
target_link_libraries(ballast_placement PRIVATE Threads::Threads)
add_library(ballast::placement ALIAS ballast_placement)
target_compile_features(ballast_placement PUBLIC cxx_std_20)
target_include_directories(ballast_placement PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/..> $<INSTALL_INTERFACE:include/ballast>)
# The searches are loops for the vectorizer, and must round in the same way on every host.
target_compile_options(ballast_placement PRIVATE -O3 -fno-trapping-math -ffp-contract=off)
set_target_properties(ballast_placement PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_NAME placement)

if(PROJECT_IS_TOP_LEVEL)
  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(ballast-config-version.cmake COMPATIBILITY SameMinorVersion)
  install(TARGETS ballast_placement EXPORT ballast)
  install(EXPORT ballast NAMESPACE ballast:: FILE ballast-targets.cmake DESTINATION lib/cmake/ballast)
  install(FILES ballast-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/ballast-config-version.cmake DESTINATION lib/cmake/ballast)
  install(FILES cluster.h placement.h planner.h shares.h DESTINATION include/ballast/placement)
  install(FILES ../base/ids.h DESTINATION include/ballast/base)
endif()
