ferrings_library(
  SOURCES
    comparison.cpp
    finding.cpp
    json.cpp
    policy.cpp
    render_ci.cpp
    render_text.cpp
    report.cpp
    text.cpp
  PUBLIC nlohmann_json::nlohmann_json
  PRIVATE fmt::fmt)
