ferrings_library(
  SOURCES
    gather.cpp
    journal.cpp
    nic_changes.cpp
    nic_settings.cpp
    preflight.cpp
    refill_ring.cpp
    server.cpp
    setup.cpp
    setup_plan.cpp
    source.cpp
    window_pause.cpp
  PUBLIC ferrings::transport
  PRIVATE fmt::fmt)

ferrings_test(zcrx_test SOURCES test/zcrx_test.cpp LINK ferrings::zcrx)
ferrings_test(zcrx_lab_test GUEST_ONLY
  SOURCES test/lab_driver_test.cpp test/lab_receive_test.cpp test/lab_setup_test.cpp
  LINK ferrings::zcrx)
