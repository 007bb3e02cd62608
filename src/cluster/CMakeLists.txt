find_package(cereal CONFIG REQUIRED GLOBAL)
find_package(cppzmq CONFIG REQUIRED GLOBAL)
find_program(BALLAST_MPIRUN mpirun REQUIRED)
find_library(BALLAST_LIBMPI mpi REQUIRED)

ballast_library(cluster
  SOURCES child_process.cc heartbeat.cc mailbox.cc messages.cc mpi/module.cc rank_command.cc rank_group.cc rank_link.cc
    shared_memory_exchange.cc sockets.cc watchdog.cc
  USES ballast_placement ballast_program cereal::cereal cppzmq ${CMAKE_DL_LIBS})
set_source_files_properties(rank_command.cc PROPERTIES COMPILE_DEFINITIONS BALLAST_MPIRUN="${BALLAST_MPIRUN}")

add_library(ballast_mpi MODULE mpi/mpi_exchange.cc)
target_include_directories(ballast_mpi PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ballast_mpi PRIVATE fmt::fmt ${BALLAST_LIBMPI})
set_target_properties(ballast_mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
