find_package(GTest CONFIG REQUIRED)

# One program a folder, in build/unit/, where test_units.py finds and runs it.
function(ballast_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(${name}_test ${arg_SOURCES})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${name}_test PRIVATE BALLAST_TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
  target_compile_options(${name}_test PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  target_link_libraries(${name}_test PRIVATE ${arg_USES} GTest::gmock GTest::gtest_main)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
endfunction()

foreach(folder checkpoint placement models backends cuda cluster engine balancer deployment text server)
  add_subdirectory(${folder})
endforeach()
