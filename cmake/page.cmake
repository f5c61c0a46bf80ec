# Embeds the report page's template, stylesheet and script in the library, verbatim.

foreach(part html css js)
  set(file ${PROJECT_SOURCE_DIR}/src/report/page/page.${part})
  file(READ ${file} page_${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
configure_file(src/report/page/assets.h.in generated/report/page/assets.h @ONLY)
target_include_directories(symshape PRIVATE ${PROJECT_BINARY_DIR}/generated)
