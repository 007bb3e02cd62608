ballast_test(engine SOURCES sampler_test.cc scheduler_test.cc USES ballast_engine)
