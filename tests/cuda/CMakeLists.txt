# The same tests are linked twice: to the emulator, and as gpu_test to CUDA.
add_library(cuda_cases OBJECT cuda_candidates.cc model_test.cc sampling_test.cc)
target_link_libraries(cuda_cases PUBLIC conformance ballast_deployment)
target_compile_options(cuda_cases PRIVATE -O0)

add_library(cuda_emulator OBJECT emulator/block.cc emulator/device.cc)
target_link_libraries(cuda_emulator PUBLIC conformance)
target_compile_options(cuda_emulator PRIVATE -fno-strict-aliasing -fcf-protection=none)

ballast_test(cuda USES cuda_cases conformance cuda_emulator ballast_cuda_host)

if(BALLAST_CUDA)
  ballast_test(gpu SOURCES fragments_test.cu USES cuda_cases conformance ballast_cuda)
  target_include_directories(gpu_test SYSTEM PRIVATE ${BALLAST_CUTLASS})
  set_target_properties(gpu_test PROPERTIES CUDA_ARCHITECTURES 80-virtual)
  target_compile_options(gpu_test PRIVATE --expt-relaxed-constexpr)
endif()
