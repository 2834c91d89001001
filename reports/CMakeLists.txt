ferrings_library(
  SOURCES
    certificate/certificate.cpp
    certificate/html.cpp
    certificate/json.cpp
    certificate/junit.cpp
    certificate/markdown.cpp
    certificate/tables.cpp
    comparison.cpp
    encoding.cpp
    finding.cpp
    json.cpp
    policy.cpp
    render_ci.cpp
    render_text.cpp
    report.cpp
    spelling.cpp
    text.cpp
  PUBLIC nlohmann_json::nlohmann_json
  PRIVATE fmt::fmt)
