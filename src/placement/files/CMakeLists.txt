find_package(yaml-cpp CONFIG REQUIRED GLOBAL)

ballast_library(placement_files
  SOURCES ballast_json.cc csv_loads.cc fastdeploy_tables.cc json_loads.cc npy_loads.cc placement_files.cc recorded_loads.cc
  USES ballast_base ballast_placement yaml-cpp::yaml-cpp)
