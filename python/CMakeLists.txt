# The Python package. pip builds this folder alone; the main build leaves the package in build/python.
cmake_minimum_required(VERSION 3.25)
project(ballast_python LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(../src/placement placement)
endif()
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

pybind11_add_module(_planner NO_EXTRAS binding.cc)
target_link_libraries(_planner PRIVATE ballast::placement)

if(PROJECT_IS_TOP_LEVEL)
  install(TARGETS _planner DESTINATION ballast)
else()
  set_target_properties(_planner PROPERTIES LIBRARY_OUTPUT_DIRECTORY ballast)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/ballast)
  foreach(name __init__.py _tables.py eplb.py)
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/ballast/${name} ${PROJECT_BINARY_DIR}/ballast/${name} SYMBOLIC)
  endforeach()
endif()
