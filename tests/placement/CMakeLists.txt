ballast_test(placement SOURCES placement_test.cc USES ballast_placement)
