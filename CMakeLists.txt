cmake_minimum_required(VERSION 3.29)
project(ballast VERSION 0.1.0 LANGUAGES CXX)

option(BALLAST_TESTS "Build the unit tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# A multiply and add that the compiler fuses in one loop and not in another would change output bits.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;-ffp-contract=off>")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-march=x86-64-v3>)
  add_compile_definitions(HWY_DISABLE_PCLMUL_AES)
else()
  add_compile_definitions(HWY_COMPILE_ONLY_STATIC)
endif()

include(cmake/cuda.cmake)

# One library a folder. USES lists the folders and packages that it may include.
function(ballast_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_library(ballast_${name} STATIC ${arg_SOURCES})
  target_include_directories(ballast_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(ballast_${name} PUBLIC ${arg_USES})
endfunction()

foreach(folder base checkpoint placement placement/files simulator program models backends cluster engine balancer deployment text server app)
  add_subdirectory(src/${folder})
endforeach()

add_subdirectory(python)
add_subdirectory(bench)
if(BALLAST_TESTS)
  add_subdirectory(tests)
endif()
