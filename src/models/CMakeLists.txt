file(GLOB families CONFIGURE_DEPENDS families/*.cc)

ballast_library(models
  SOURCES decoder_builder.cc decoder_config.cc model.cc registry.cc rope.cc ${families}
  USES ballast_checkpoint ballast_program)

# The families are a few lines each, so compiling them one by one would be all headers.
set_target_properties(ballast_models PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(registry.cc ${families} PROPERTIES UNITY_GROUP families)
