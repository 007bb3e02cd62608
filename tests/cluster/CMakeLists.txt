ballast_test(cluster SOURCES exchange_test.cc watchdog_test.cc USES ballast_cluster)
