cmake_minimum_required(VERSION 3.24)
project(symshape VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(SYMSHAPE_TESTS "Build the tests" ON)

find_package(Boost 1.81 REQUIRED)
find_package(fmt REQUIRED)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cc)
set(tests ${sources})
list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
list(FILTER tests INCLUDE REGEX "_test\\.cc$")

add_library(symshape STATIC ${sources})
target_include_directories(symshape PUBLIC include src)
target_link_libraries(symshape PUBLIC Boost::headers fmt::fmt)

if(SYMSHAPE_TESTS)
  find_package(GTest REQUIRED)
  enable_testing()
  # One program for each folder, so that work on one links and runs only its own tests.
  foreach(test IN LISTS tests)
    string(REGEX REPLACE ".*/src/([^/]+)/.*" "\\1_test" program ${test})
    if(NOT TARGET ${program})
      add_executable(${program})
      target_link_libraries(${program} PRIVATE symshape GTest::gmock GTest::gtest_main)
      add_test(NAME ${program} COMMAND ${program})
    endif()
    target_sources(${program} PRIVATE ${test})
  endforeach()
endif()
