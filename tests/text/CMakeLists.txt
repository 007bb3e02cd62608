ballast_test(text
  SOURCES chat_template_test.cc detokenizer_test.cc generation_config_test.cc grammar_test.cc hub_test.cc output_parser_test.cc python_test.cc
    stop_strings_test.cc tokenizer_test.cc
  USES ballast_text)
