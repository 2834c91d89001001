# The libraries that have no CMake package. The build and the installed package both read this.

pkg_check_modules(ferrings_libnl REQUIRED IMPORTED_TARGET libnl-3.0)

find_path(FERRINGS_URING_INCLUDE_DIR liburing.h REQUIRED)
find_library(FERRINGS_URING_LIBRARY NAMES liburing.a uring REQUIRED)
if(NOT TARGET ferrings::liburing)
  add_library(ferrings::liburing UNKNOWN IMPORTED)
  set_target_properties(ferrings::liburing PROPERTIES
    IMPORTED_LOCATION "${FERRINGS_URING_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${FERRINGS_URING_INCLUDE_DIR}")
endif()
