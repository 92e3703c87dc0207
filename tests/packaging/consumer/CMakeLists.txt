# An outside project, as tests/packaging/run builds it: from a git URL, or against an installed Penstock.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(PENSTOCK_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(penstock GIT_REPOSITORY ${PENSTOCK_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(penstock)
else()
  find_package(penstock 0.2 REQUIRED COMPONENTS client)
  add_executable(three_models ../../../examples/three_models/main.cpp)
  target_link_libraries(three_models PRIVATE penstock::client)
endif()

add_executable(token_bucket ../../../examples/limiters/token_bucket.cpp)
target_link_libraries(token_bucket PRIVATE penstock::limiters)
