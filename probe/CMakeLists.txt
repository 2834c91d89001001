ferrings_library(
  SOURCES
    capabilities.cpp
    kernel/mapping.cpp
    kernel/result.cpp
    kernel/ring.cpp
    kernel/socket_address.cpp
    nic/facts.cpp
    nic/gather.cpp
    nic/json.cpp
    nic/judge.cpp
    nic/links.cpp
    nic/netlink.cpp
    nic/nic.cpp
    nic/registration.cpp
    trials/buffer_trials.cpp
    trials/rig.cpp
    trials/ring_trials.cpp
    trials/socket_trials.cpp
  PUBLIC ${URING_LIBRARY} Threads::Threads
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json PkgConfig::libnl)

ferrings_test(probe_test SOURCES test/capabilities_test.cpp LINK ferrings::probe)
ferrings_test(nic_test SOURCES nic/test/nic_test.cpp LINK ferrings::probe)

if(FERRINGS_TESTS)
  add_executable(deny-io-uring test/deny_io_uring.cpp)
  set_target_properties(deny-io-uring PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test")
endif()
