ballast_library(balancer SOURCES balancer.cc load_tracker.cc migration.cc USES ballast_cluster)
