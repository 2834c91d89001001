# ferrings_library(SOURCES ... [PUBLIC ...] [PRIVATE ...])
#
# Makes the current top-level folder the library ferrings::<folder>. Its headers are reachable as
# "ferrings/<folder>/..." only through a link in an include directory of its own, so including a
# folder that a target does not link is a compile error.
function(ferrings_library)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(include_root "${PROJECT_BINARY_DIR}/include/${folder}")
  file(MAKE_DIRECTORY "${include_root}/ferrings")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${include_root}/ferrings/${folder}" SYMBOLIC)

  add_library(ferrings_${folder} STATIC ${arg_SOURCES})
  add_library(ferrings::${folder} ALIAS ferrings_${folder})
  target_include_directories(ferrings_${folder} PUBLIC "$<BUILD_INTERFACE:${include_root}>")
  target_link_libraries(ferrings_${folder} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# ferrings_test(NAME [GUEST_ONLY] SOURCES ... LINK ...) builds build/test/NAME and registers its
# cases with CTest, unless they are for the guests of ci/lab.
function(ferrings_test name)
  if(NOT FERRINGS_TESTS)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg "GUEST_ONLY" "" "SOURCES;LINK")
  add_executable(${name} ${arg_SOURCES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test")
  # Optimising GoogleTest's macros triples the build time of a test and proves nothing more.
  target_compile_options(${name} PRIVATE -O0)
  target_compile_definitions(${name} PRIVATE FERRINGS_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE ${arg_LINK} GTest::gtest_main)
  if(arg_GUEST_ONLY)
    return()
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    PROPERTIES TIMEOUT 300)
endfunction()

# ferrings_fuzzer(NAME SOURCES ... LINK ...) is the target NAME_fuzzer, which ci/fuzz builds. Other
# builds only describe it, for ci/lint.
function(ferrings_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  set(target ${name}_fuzzer)
  add_executable(${target} EXCLUDE_FROM_ALL ${arg_SOURCES})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
  target_link_libraries(${target} PRIVATE ${arg_LINK})
  target_link_options(${target} PRIVATE -fsanitize=fuzzer)
endfunction()

# Targets that generate headers hang from this one, so that ci/lint can make them without a build.
add_custom_target(generated)
