# find_package(ferrings) gives the targets ferrings::transport and ferrings::zcrx.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(PkgConfig)
find_dependency(ZLIB)
find_dependency(fmt)
find_dependency(nlohmann_json)
include("${CMAKE_CURRENT_LIST_DIR}/ferrings-libraries.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/ferrings-targets.cmake")
