ferrings_library(
  SOURCES
    catalogue.cpp
    checks/access.cpp
    checks/advisories.cpp
    checks/certificate.cpp
    checks/features.cpp
    checks/limits.cpp
    checks/zcrx.cpp
    diagnosis.cpp
    observation_json.cpp
    observe.cpp
    report_json.cpp
    seccomp_profile.cpp
    seccomp_resource.cpp
    server_backend.cpp
  PUBLIC ferrings::certify
  PRIVATE fmt::fmt)

add_subdirectory(feeds)

add_executable(ferrings_cli
  cli/advisories.cpp
  cli/capabilities.cpp
  cli/certify.cpp
  cli/commands.cpp
  cli/common.cpp
  cli/compare.cpp
  cli/completion.cpp
  cli/doctor.cpp
  cli/explain.cpp
  cli/fleet.cpp
  cli/gate.cpp
  cli/help.cpp
  cli/main.cpp
  cli/parser.cpp
  cli/peer.cpp
  cli/peer_options.cpp
  cli/seccomp_profile.cpp
  cli/zcrx_probe.cpp
  cli/zcrx_setup.cpp
  cli/zcrx_smoke.cpp)
set_target_properties(ferrings_cli PROPERTIES
  OUTPUT_NAME ferrings RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_compile_definitions(ferrings_doctor PUBLIC FERRINGS_VERSION="${PROJECT_VERSION}")
find_path(CLI11_INCLUDE_DIR CLI/App.hpp REQUIRED)
target_include_directories(ferrings_cli SYSTEM PRIVATE ${CLI11_INCLUDE_DIR})
target_link_libraries(ferrings_cli PRIVATE ferrings::doctor doctor_feeds ferrings::zcrx fmt::fmt)

ferrings_test(doctor_test SOURCES test/host_test.cpp LINK ferrings::doctor ZLIB::ZLIB)
ferrings_fuzzer(files SOURCES test/files_fuzzer.cpp test/json_mutator.cpp LINK ferrings::doctor)

# The binary describes itself, so these cannot go stale.
include(GNUInstallDirs)
set(share "${PROJECT_BINARY_DIR}/share")
add_custom_command(TARGET ferrings_cli POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${share}/man/man1"
    "${share}/bash-completion/completions" "${share}/zsh/site-functions"
    "${share}/fish/vendor_completions.d"
  COMMAND ferrings_cli manual --output "${share}/man/man1/ferrings.1"
  COMMAND ferrings_cli completion bash --output "${share}/bash-completion/completions/ferrings"
  COMMAND ferrings_cli completion zsh --output "${share}/zsh/site-functions/_ferrings"
  COMMAND ferrings_cli completion fish --output "${share}/fish/vendor_completions.d/ferrings.fish")
install(TARGETS ferrings_cli COMPONENT cli)
install(DIRECTORY "${share}/" TYPE DATA COMPONENT cli)
install(DIRECTORY ../reports/schemas DESTINATION "${CMAKE_INSTALL_DATADIR}/ferrings" COMPONENT cli)
