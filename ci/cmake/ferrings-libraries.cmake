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

# A program that uses transport/tls or transport/http2 links these beside ferrings::transport. The
# addon does not, since it gets both libraries from Node.
foreach(pair IN ITEMS "tls;libssl libcrypto" "http2;libnghttp2")
  list(POP_FRONT pair part modules)
  separate_arguments(modules)
  pkg_check_modules(ferrings_${part} QUIET IMPORTED_TARGET ${modules})
  if(ferrings_${part}_FOUND AND NOT TARGET ferrings::${part})
    add_library(ferrings::${part} ALIAS PkgConfig::ferrings_${part})
  endif()
endforeach()
