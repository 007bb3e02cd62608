# Each program that links it defines candidates().
add_library(conformance OBJECT conformance_test.cc harness.cc)
target_include_directories(conformance PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(conformance PUBLIC ballast_backends ballast_engine GTest::gmock)
target_compile_options(conformance PRIVATE -O0)

ballast_test(backends SOURCES cpu_candidates.cc routing_test.cc USES conformance)
