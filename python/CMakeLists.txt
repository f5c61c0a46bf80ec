# The extension module. Outside a wheel build, the package is assembled in build/python, for use on PYTHONPATH.

find_package(Python 3.14 REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB bindings CONFIGURE_DEPENDS native/*.cc)
# The module links its own C++ runtime, so it must not share exception translators with other nanobind modules.
nanobind_add_module(_core STABLE_ABI NB_DOMAIN symshape NB_SUPPRESS_WARNINGS ${bindings})
target_link_libraries(_core PRIVATE symshape symshape_internal)
symshape_group_sources_by_directory(_core)
symshape_make_self_contained(_core)

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION symshape COMPONENT wheel)
  install(TARGETS symshape_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
else()
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY symshape)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/symshape)
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} symshape/*.py)
  foreach(module IN LISTS modules)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
  endforeach()
endif()
