cmake_minimum_required(VERSION 4.4)
project(validate CXX)

find_package(symshape REQUIRED)
foreach(name validate validate_llm)
  add_executable(${name} ${name}.cc)
  target_link_libraries(${name} PRIVATE symshape::symshape)
endforeach()
