# Loading shared libraries takes longer than analysing a small model, and the libstdc++ of a wheel's user is often older
# than that of GCC 16.

include(CheckLinkerFlag)

# Links the C++ runtime into `target`, an executable or a Python extension, if the toolchain has static libraries.
function(symshape_make_self_contained target)
  if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR SYMSHAPE_SANITIZE)
    return()
  endif()
  target_link_options(${target} PRIVATE LINKER:--as-needed,--gc-sections)
  check_linker_flag(CXX "-static-libstdc++;-static-libgcc" SYMSHAPE_STATIC_RUNTIME)
  if(SYMSHAPE_STATIC_RUNTIME)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc)
  endif()

  get_target_property(type ${target} TYPE)
  if(type STREQUAL "EXECUTABLE")
    # Debian's libz.a is not compiled for shared objects. An extension loads libz.so.1, as Python's zlib module does.
    find_library(SYMSHAPE_zlib_ARCHIVE libz.a)
    if(SYMSHAPE_zlib_ARCHIVE AND NOT TARGET symshape_zlib)
      target_link_libraries(${target} PRIVATE ${SYMSHAPE_zlib_ARCHIVE})
    endif()
  else()
    # Exported libstdc++ symbols could bind to those of another version that the process has loaded.
    target_link_options(${target} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/python_exports.map)
  endif()
endfunction()
