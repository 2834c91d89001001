ferrings_library(
  SOURCES
    json.cpp
    text.cpp
  PUBLIC nlohmann_json::nlohmann_json
  PRIVATE fmt::fmt)
