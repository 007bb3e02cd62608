ballast_library(backends
  SOURCES
    cpu/cpu_backend.cc cpu/multiplier.cc cpu/paged_attention.cc cpu/weight_store.cc
    cpu/kernels/attention.cc cpu/kernels/matmul.cc cpu/kernels/pack.cc cpu/kernels/processor.cc
    cpu/kernels/rowwise.cc
    host/dispatcher.cc host/host_backend.cc host/routing.cc host/row_buffer.cc host/slot_pool.cc
    reference/reference_backend.cc
  USES ballast_program)

# The kernels keep vectors in arrays, which needs their size at compile time.
target_compile_definitions(ballast_backends PRIVATE "HWY_DISABLED_TARGETS=(HWY_AVX10_2|HWY_ALL_SVE)")
# Kernels read the same memory as words, floats and bfloat16, and leave plain loops to the vectorizer.
target_compile_options(ballast_backends PRIVATE -fno-strict-aliasing -O3)

add_subdirectory(cuda)
