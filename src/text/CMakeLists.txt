find_package(Python 3.12 REQUIRED COMPONENTS Interpreter Development.Embed GLOBAL)
cmake_path(GET Python_STDLIB PARENT_PATH python_home)
cmake_path(GET python_home PARENT_PATH python_home)

set(python_modules __init__ call_syntax chat_template conversation files generation_config grammars hub json_tokenizer lark model_text
  sentencepiece_tokenizer spelling tokenizer tokenizer_config)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS startup.py)
file(READ startup.py python_startup)
foreach(stem IN LISTS python_modules)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ballast_text/${stem}.py)
  file(READ ballast_text/${stem}.py source)
  string(APPEND python_sources "{\"${stem}\", R\"py(${source})py\"},\n")
endforeach()
configure_file(python_sources.h.in python_sources.h @ONLY)

ballast_library(text
  SOURCES call_parser.cc detokenizer.cc hub.cc model_text.cc output_format.cc output_parser.cc python.cc scanner.cc
    stop_strings.cc utf8.cc
  USES ballast_base Python::Python)
target_include_directories(ballast_text PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# pybind11's types are hidden, and so must be the types that hold them.
set_target_properties(ballast_text PROPERTIES CXX_VISIBILITY_PRESET hidden)
