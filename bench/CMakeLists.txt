add_executable(divergence divergence.cc)
target_link_libraries(divergence PRIVATE ballast_backends ballast_engine ballast_models ballast_text)

add_executable(front_end front_end.cc)
target_link_libraries(front_end PRIVATE ballast_deployment ballast_cuda ballast_server)

add_executable(moe_layer gpu/moe_layer.cc)
target_link_libraries(moe_layer PRIVATE ballast_deployment ballast_cuda)
