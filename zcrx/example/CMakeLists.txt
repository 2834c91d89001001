cmake_minimum_required(VERSION 3.25)
project(store LANGUAGES CXX)

find_package(ferrings 0.3 REQUIRED)
add_executable(store store.cpp)
target_link_libraries(store PRIVATE ferrings::zcrx)
