find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(BQ_LIT lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_subdirectory(Fuzz)

# Never built here: it gives editors and linters these sources' commands.
add_library(BQTestSources OBJECT EXCLUDE_FROM_ALL CAPI/compile.c
  ${PROJECT_SOURCE_DIR}/docs/examples/ssse3-target/ssse3-compile.cpp)
target_link_libraries(BQTestSources PRIVATE BQHeaders)

add_custom_target(check-bq
  COMMAND ${BQ_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR}
  USES_TERMINAL)
add_dependencies(check-bq
  BQCAPI
  BQPlugin
  BQRuntime
  bq-compile
  bq-import
  bq-lsp-server
  bq-opt
  bq-run
)
if(TARGET bq-bench)
  add_dependencies(check-bq bq-bench)
endif()
