cmake_minimum_required(VERSION 3.25)
project(echo LANGUAGES CXX)

find_package(ferrings 0.3 REQUIRED)
add_executable(echo echo.cpp)
target_link_libraries(echo PRIVATE ferrings::transport)
