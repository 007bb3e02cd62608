ballast_test(deployment SOURCES migration_test.cc request_router_test.cc seating_test.cc USES ballast_deployment ballast_cuda)
