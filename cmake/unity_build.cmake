# Most of a source file's compile time goes to headers and templates that the other files of its directory use too.

option(SYMSHAPE_UNITY_BUILD "Compile each directory as one translation unit" ON)

# Names in anonymous namespaces must therefore be unique within a directory.
function(symshape_group_sources_by_directory target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${SYMSHAPE_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH directory)
    cmake_path(RELATIVE_PATH directory BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${directory} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
