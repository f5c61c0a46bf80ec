# Each library comes from the system if it is installed, and otherwise from a pinned release.

include(FetchContent)

# Unpacks a release without running its build, and sets <name>_SOURCE_DIR.
macro(symshape_fetch name url)
  FetchContent_Declare(${name} URL ${url} DOWNLOAD_EXTRACT_TIMESTAMP OFF SOURCE_SUBDIR no-build)
  FetchContent_MakeAvailable(${name})
endmacro()

add_library(symshape_libraries INTERFACE)

# Finds a header-only library by `header`. `include_directory` is relative to the root of the release at `url`.
function(symshape_use_headers name header url include_directory)
  find_path(SYMSHAPE_${name}_INCLUDE ${header})
  set(headers ${SYMSHAPE_${name}_INCLUDE})
  if(NOT headers)
    symshape_fetch(${name} ${url})
    set(headers ${${name}_SOURCE_DIR}/${include_directory})
  endif()
  target_include_directories(symshape_libraries SYSTEM INTERFACE ${headers})
endfunction()

# Boost has had this header since 1.81.
symshape_use_headers(boost boost/unordered/unordered_flat_map.hpp
  https://archives.boost.io/release/1.93.0/source/boost_1_93_0.tar.bz2 .)

if(SYMSHAPE_CONTRACT_ONLY)
  return()
endif()

symshape_use_headers(protozero protozero/pbf_reader.hpp
  https://github.com/mapbox/protozero/archive/refs/tags/v1.8.2.tar.gz include)
symshape_use_headers(flatbuffers flatbuffers/flatbuffers.h
  https://github.com/google/flatbuffers/archive/refs/tags/v26.12.11.tar.gz include)
symshape_use_headers(cli11 CLI/CLI.hpp https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.7.2.tar.gz include)

find_path(SYMSHAPE_zlib_INCLUDE zlib.h)
find_library(SYMSHAPE_zlib_LIBRARY z)
if(SYMSHAPE_zlib_INCLUDE AND SYMSHAPE_zlib_LIBRARY)
  target_include_directories(symshape_libraries SYSTEM INTERFACE ${SYMSHAPE_zlib_INCLUDE})
  set(zlib_library ${SYMSHAPE_zlib_LIBRARY})
else()
  enable_language(C)
  symshape_fetch(zlib https://github.com/madler/zlib/archive/refs/tags/v1.4.tar.gz)
  set(zlib_sources adler32.c crc32.c inffast.c inflate.c inftrees.c zutil.c)
  list(TRANSFORM zlib_sources PREPEND ${zlib_SOURCE_DIR}/)
  add_library(symshape_zlib STATIC ${zlib_sources})
  target_include_directories(symshape_libraries SYSTEM INTERFACE ${zlib_SOURCE_DIR})
  set(zlib_library symshape_zlib)
endif()

macro(symshape_find_googletest)
  set(INSTALL_GTEST OFF)
  FetchContent_Declare(googletest URL https://github.com/google/googletest/archive/refs/tags/v1.18.0.tar.gz
    DOWNLOAD_EXTRACT_TIMESTAMP OFF FIND_PACKAGE_ARGS NAMES GTest)
  FetchContent_MakeAvailable(googletest)
endmacro()

macro(symshape_find_benchmark)
  set(BENCHMARK_ENABLE_TESTING OFF)
  set(BENCHMARK_ENABLE_INSTALL OFF)
  FetchContent_Declare(benchmark URL https://github.com/google/benchmark/archive/refs/tags/v1.10.0.tar.gz
    DOWNLOAD_EXTRACT_TIMESTAMP OFF FIND_PACKAGE_ARGS)
  FetchContent_MakeAvailable(benchmark)
endmacro()
