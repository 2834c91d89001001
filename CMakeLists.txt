cmake_minimum_required(VERSION 3.25)

# package.json holds the one version number.
file(READ "${CMAKE_CURRENT_SOURCE_DIR}/package.json" package_json)
string(JSON package_version GET "${package_json}" version)
project(ferrings VERSION ${package_version} LANGUAGES CXX)

option(FERRINGS_TESTS "Build the C++ tests" ON)
option(FERRINGS_ADDON "Build the Node addon" ON)

include(ci/cmake/toolchain.cmake)
include(ci/cmake/targets.cmake)

# A folder may use only the folders before it.
add_subdirectory(reports)
add_subdirectory(probe)
add_subdirectory(transport)
add_subdirectory(zcrx)
add_subdirectory(certify)
add_subdirectory(doctor)
if(FERRINGS_ADDON)
  add_subdirectory(node)
endif()

include(ci/cmake/install.cmake)
