# `cmake --install` installs the command, the headers, and the libraries for find_package(symshape).

include(CMakePackageConfigHelpers)

if(TARGET symshape_cli)
  install(TARGETS symshape_cli)
endif()
if(TARGET symshape_zlib)
  list(APPEND libraries symshape_zlib)
endif()
install(TARGETS ${libraries} EXPORT symshape INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/symshape TYPE INCLUDE)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/symshape)
install(EXPORT symshape NAMESPACE symshape:: FILE symshape-targets.cmake DESTINATION ${package_directory})
configure_file(cmake/symshape-config.cmake.in symshape-config.cmake @ONLY)
write_basic_package_version_file(symshape-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/symshape-config.cmake ${PROJECT_BINARY_DIR}/symshape-config-version.cmake
  DESTINATION ${package_directory})
