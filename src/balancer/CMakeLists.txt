ballast_library(balancer SOURCES balancer.cc load_tracker.cc migration.cc opportunist.cc weight_ledger.cc USES ballast_cluster)
