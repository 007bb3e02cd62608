ballast_test(checkpoint
  SOURCES binding_test.cc config_test.cc fp8_test.cc safetensors_test.cc stored_weights_test.cc
  USES ballast_checkpoint)
