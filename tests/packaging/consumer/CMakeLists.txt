# A user's project, which gets armq in the way that WAY names.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(WAY STREQUAL "package")
  find_package(armq 0.1 REQUIRED COMPONENTS formats dispatch)
  add_executable(extras extras.cpp other.cpp)
  target_link_libraries(extras PRIVATE armq::formats armq::dispatch)
elseif(WAY STREQUAL "fetch")
  include(FetchContent)
  FetchContent_Declare(armq GIT_REPOSITORY ${URL} GIT_TAG ${COMMIT})
  FetchContent_MakeAvailable(armq)
else()
  add_subdirectory(${CHECKOUT} armq)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE armq::armq)
