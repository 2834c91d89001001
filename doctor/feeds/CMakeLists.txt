# A library of its own, so that only the command line links the unpacking and XML libraries.
add_library(doctor_feeds STATIC
  amazon.cpp
  csaf.cpp
  debian.cpp
  download.cpp
  harvest.cpp
  import.cpp
  pruned_json.cpp
  ubuntu.cpp)
ferrings_expose(doctor_feeds doctor/feeds)

find_library(ARCHIVE_LIBRARY archive REQUIRED)
find_library(EXPAT_LIBRARY expat REQUIRED)
target_link_libraries(doctor_feeds
  PUBLIC ferrings::probe
  PRIVATE fmt::fmt ${ARCHIVE_LIBRARY} ${EXPAT_LIBRARY})
# A release links libarchive statically, and so needs the libraries under it too.
if(ARCHIVE_LIBRARY MATCHES "\\.a$")
  pkg_check_modules(libarchive REQUIRED libarchive)
  target_link_libraries(doctor_feeds PRIVATE ${libarchive_STATIC_LDFLAGS})
endif()

ferrings_fuzzer(feeds SOURCES test/feeds_fuzzer.cpp LINK doctor_feeds)
