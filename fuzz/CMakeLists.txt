# One libFuzzer program for each reader. SYMSHAPE_FUZZ has already added coverage and sanitizers to the library.

add_custom_target(fuzzers)

# The remaining arguments are the sources of a structure-aware mutator, which is compiled without sanitizers.
function(symshape_add_fuzzer reader)
  add_executable(${reader}_fuzzer ${reader}_fuzzer.cc ${ARGN})
  target_link_libraries(${reader}_fuzzer PRIVATE symshape_harness)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
  add_dependencies(fuzzers ${reader}_fuzzer)
endfunction()

add_library(symshape_harness OBJECT harness.cc)
target_link_libraries(symshape_harness PUBLIC symshape symshape_internal)
target_link_options(symshape_harness PUBLIC -fsanitize=fuzzer)

symshape_add_fuzzer(onnx mutator.cc onnx_mutator.cc)
symshape_add_fuzzer(pt2 mutator.cc json_mutator.cc)
symshape_add_fuzzer(pte)
symshape_add_fuzzer(contract mutator.cc json_mutator.cc)
symshape_add_fuzzer(expression mutator.cc python_mutator.cc)
symshape_add_fuzzer(rules mutator.cc python_mutator.cc)
