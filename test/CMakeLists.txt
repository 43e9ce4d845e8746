find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(BQ_LIT lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_custom_target(check-bq
  COMMAND ${BQ_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR}
  USES_TERMINAL)
add_dependencies(check-bq
  BQPlugin
  BQRuntime
  bq-compile
  bq-import
  bq-opt
  bq-run
)
if(TARGET bq-bench)
  add_dependencies(check-bq bq-bench)
endif()
