ballast_test(backends SOURCES conformance_test.cc harness.cc routing_test.cc USES ballast_backends ballast_engine)
