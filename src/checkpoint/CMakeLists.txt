ballast_library(checkpoint
  SOURCES binding.cc config.cc dialect.cc faults.cc fp8.cc json_walk.cc quantization_config.cc
          random_weights.cc safetensors.cc stored_weights.cc tensor_table.cc tiling.cc
  USES ballast_base)

# Its loops are plain C++ for the compiler to vectorize.
set_source_files_properties(fp8.cc PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
