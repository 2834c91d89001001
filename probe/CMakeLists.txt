ferrings_library(
  SOURCES
    advisories/assess.cpp
    advisories/file.cpp
    advisories/host.cpp
    advisories/import.cpp
    advisories/kernel_version.cpp
    advisories/package_version.cpp
    advisories/statement.cpp
    advisories/vendor_build.cpp
    capabilities.cpp
    capabilities_json.cpp
    host/child.cpp
    host/facts.cpp
    kernel/file.cpp
    kernel/mapping.cpp
    kernel/names.cpp
    kernel/result.cpp
    kernel/ring.cpp
    kernel/socket_address.cpp
    nic/device_checks.cpp
    nic/drivers.cpp
    nic/facts.cpp
    nic/host_checks.cpp
    nic/json.cpp
    nic/judge.cpp
    nic/links.cpp
    nic/locality.cpp
    nic/netlink.cpp
    nic/nic.cpp
    nic/refusal.cpp
    nic/registration.cpp
    nic/steering_checks.cpp
    nic/topology.cpp
    trials/buffer_trials.cpp
    trials/rig.cpp
    trials/ring_trials.cpp
    trials/socket_trials.cpp
  PUBLIC ferrings::reports ferrings::liburing Threads::Threads
  PRIVATE fmt::fmt PkgConfig::ferrings_libnl ZLIB::ZLIB)

# The advisory file is compiled in as a string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS advisories/advisories.json)
file(READ advisories/advisories.json advisories)
file(CONFIGURE OUTPUT generated/built_in_advisories.inc CONTENT "R\"json(@advisories@)json\"" @ONLY)
target_include_directories(ferrings_probe PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")

ferrings_test(probe_test SOURCES test/capabilities_test.cpp LINK ferrings::probe)
ferrings_test(nic_test SOURCES nic/test/nic_test.cpp LINK ferrings::probe)
ferrings_fuzzer(release SOURCES test/release_fuzzer.cpp LINK ferrings::probe)
ferrings_fuzzer(netlink SOURCES nic/test/netlink_fuzzer.cpp LINK ferrings::probe)

if(FERRINGS_TESTS)
  add_executable(deny-io-uring test/deny_io_uring.cpp)
  set_target_properties(deny-io-uring PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test")
endif()
