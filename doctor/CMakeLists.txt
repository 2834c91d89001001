ferrings_library(
  SOURCES
    cli/common.cpp
  PUBLIC ferrings::probe
  PRIVATE fmt::fmt)

add_executable(ferrings_cli
  cli/commands.cpp
  cli/completion.cpp
  cli/help.cpp
  cli/main.cpp
  cli/parser.cpp)
set_target_properties(ferrings_cli PROPERTIES
  OUTPUT_NAME ferrings RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_compile_definitions(ferrings_doctor PUBLIC FERRINGS_VERSION="${PROJECT_VERSION}")
target_link_libraries(ferrings_cli PRIVATE ferrings::doctor fmt::fmt)
# Parsing a command line is not worth the time that optimising CLI11 takes.
set_source_files_properties(cli/parser.cpp PROPERTIES COMPILE_OPTIONS -O0)
