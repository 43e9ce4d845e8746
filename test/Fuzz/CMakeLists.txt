# tools/fuzz builds and runs these, with BQ_SANITIZE.
function(add_fuzzer name)
  cmake_parse_arguments(ARG "" "" LINK ${ARGN})
  add_executable(fuzz-${name} EXCLUDE_FROM_ALL ${ARG_UNPARSED_ARGUMENTS})
  target_compile_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz-${name} PRIVATE BQSettings ${ARG_LINK})
endfunction()

set(runtime ${PROJECT_SOURCE_DIR}/lib/Runtime)
add_fuzzer(format Format.cpp LINK BQImport)
add_fuzzer(gguf Gguf.cpp LINK BQImport)
add_fuzzer(safetensors Safetensors.cpp LINK BQImport)
add_fuzzer(npy Npy.cpp ${PROJECT_SOURCE_DIR}/tools/bq-run/Npy.cpp)
add_fuzzer(weights Weights.c ${runtime}/Weights.c)
target_compile_definitions(fuzz-weights PRIVATE _GNU_SOURCE)

if(BQ_SANITIZE)
  foreach(library BQAnalysis BQCheckpoint BQDialect BQImport)
    # With -fsanitize=fuzzer-no-link, they could not share the precompiled header.
    target_compile_options(${library} PRIVATE
      -fsanitize-coverage=inline-8bit-counters,indirect-calls,pc-table,trace-cmp)
  endforeach()
endif()
