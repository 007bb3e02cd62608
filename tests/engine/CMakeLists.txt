ballast_test(engine SOURCES sampler_test.cc scheduler_test.cc share_keeper_test.cc USES ballast_backends ballast_engine)
