find_library(BQ_PTHREADPOOL pthreadpool REQUIRED)
# The compiler reads this bitcode, so the tools must be those of its own LLVM.
find_program(BQ_CLANG clang PATHS ${LLVM_TOOLS_BINARY_DIR} NO_DEFAULT_PATH REQUIRED)

set(common BFloat16.c Cpu.c Error.c ReadWeight.c)
set(embedded Call.c Context.c Scratch.c Weights.c)
set(flags -D_GNU_SOURCE -I${PROJECT_SOURCE_DIR}/include -fvisibility=hidden
  -Wall -Wextra -Wno-unused-parameter $<$<BOOL:${BQ_WERROR}>:-Werror>)

add_library(BQRuntime SHARED ${common} Standalone.c ThreadPool.c)
target_compile_options(BQRuntime PRIVATE ${flags})
target_link_libraries(BQRuntime PRIVATE ${BQ_PTHREADPOOL} m)

# Never built: it gives editors and linters the other sources' commands.
add_library(BQRuntimeSources OBJECT EXCLUDE_FROM_ALL ${embedded} NoThreadPool.c)
target_compile_options(BQRuntimeSources PRIVATE ${flags})

foreach(source ${common} ${embedded} NoThreadPool.c ThreadPool.c)
  add_custom_command(OUTPUT ${source}.bc
    COMMAND ${BQ_CLANG} ${flags} -std=c11 -O2 -fPIC -fno-ident -emit-llvm
      -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${source}.bc
      -MD -MF ${source}.d
    DEPENDS ${source}
    DEPFILE ${source}.d
    COMMAND_EXPAND_LISTS)
endforeach()

foreach(threads NoThreadPool ThreadPool)
  set(parts ${common} ${embedded} ${threads}.c)
  list(TRANSFORM parts APPEND .bc)
  add_custom_command(OUTPUT ${threads}.bc
    COMMAND llvm-link ${parts} -o ${threads}.bc
    DEPENDS ${parts})
endforeach()
add_custom_target(bq-runtime-bitcode DEPENDS NoThreadPool.bc ThreadPool.bc)
