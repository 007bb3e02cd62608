ballast_test(models SOURCES model_test.cc USES ballast_models)
