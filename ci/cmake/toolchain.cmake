# Language level, warnings and the system libraries that every folder shares.

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Another compiler has other warnings, and they must not stop a user's build.
if(FERRINGS_TESTS AND "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}" MATCHES "^GNU 12\\.2")
  set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
endif()
# One translation unit for each target builds several times faster, and inlines across files.
# -DCMAKE_UNITY_BUILD=OFF makes the rebuild after a small edit quicker.
option(CMAKE_UNITY_BUILD "Compile each target as one translation unit" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
# Assertions guard our own invariants and are cheap, so release builds keep them.
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

add_compile_options(
  -Wall -Wextra -Wshadow -Wconversion -Wnon-virtual-dtor -Woverloaded-virtual
  -Wimplicit-fallthrough -Wno-missing-field-initializers -fstack-protector-strong
  # g++ 12 reports impossible overlaps inside std::string (GCC bug 105329).
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)

set(FERRINGS_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")
if(FERRINGS_SANITIZE)
  add_compile_options(-fsanitize=${FERRINGS_SANITIZE} -fno-sanitize-recover=all -g1)
  # TSan ignores fences, and says so. Ours orders us against a kernel thread, which it cannot see.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  add_link_options(-fsanitize=${FERRINGS_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)
find_path(FERRINGS_OPENSSL_INCLUDE_DIR openssl/ssl.h REQUIRED)
find_path(FERRINGS_NGHTTP2_INCLUDE_DIR nghttp2/nghttp2.h REQUIRED)
include_directories(SYSTEM "${FERRINGS_OPENSSL_INCLUDE_DIR}" "${FERRINGS_NGHTTP2_INCLUDE_DIR}")
include("${CMAKE_CURRENT_LIST_DIR}/ferrings-libraries.cmake")

if(FERRINGS_TESTS)
  find_package(GTest REQUIRED)
  include(GoogleTest)
  enable_testing()
endif()
