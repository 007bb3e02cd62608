# All that needs no toolkit. The tests also link it to an emulator.
add_library(ballast_cuda_host OBJECT EXCLUDE_FROM_ALL
  cuda_backend.cc dispatcher.cc expert_tables.cc host_link.cc launch_list.cc memory_map.cc products.cc result_reader.cc
  step_writer.cc uploader.cc)
target_link_libraries(ballast_cuda_host PUBLIC ballast_program)

if(NOT BALLAST_CUDA)
  ballast_library(cuda SOURCES absent.cc USES ballast_program)
  return()
endif()

add_library(ballast_cuda STATIC device/gpus.cc device/nccl_link.cc device/runtime.cu)
target_include_directories(ballast_cuda SYSTEM PRIVATE ${BALLAST_CUTLASS} ${BALLAST_NCCL})
# The static runtime loads the driver when it is first asked, so the program starts without one.
target_link_libraries(ballast_cuda PUBLIC ballast_cuda_host PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
target_compile_options(ballast_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:-fmad=false;--expt-relaxed-constexpr;-lineinfo;-Xptxas=-warn-spills>")
