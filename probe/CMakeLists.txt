ferrings_library(
  SOURCES
    kernel/mapping.cpp
    kernel/result.cpp
    kernel/ring.cpp
    kernel/socket_address.cpp
  PUBLIC ${URING_LIBRARY} Threads::Threads
  PRIVATE fmt::fmt)
