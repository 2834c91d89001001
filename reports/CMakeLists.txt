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
    escapes.cpp
    finding.cpp
    fleet/documents.cpp
    fleet/fleet.cpp
    fleet/for_people.cpp
    fleet/for_programs.cpp
    html.cpp
    json.cpp
    policy.cpp
    policy_file.cpp
    render_ci.cpp
    render_text.cpp
    report.cpp
    sarif.cpp
    spelling.cpp
    text.cpp
    time.cpp
  PUBLIC nlohmann_json::nlohmann_json
  PRIVATE fmt::fmt)

find_path(UTF8CPP_INCLUDE_DIR utf8cpp/utf8.h REQUIRED)
target_include_directories(ferrings_reports SYSTEM PRIVATE ${UTF8CPP_INCLUDE_DIR})
