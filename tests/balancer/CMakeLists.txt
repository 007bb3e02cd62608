ballast_test(balancer SOURCES opportunist_test.cc USES ballast_balancer)
