find_library(BQ_PTHREADPOOL pthreadpool REQUIRED)
# The compiler reads this bitcode, so the tools must be those of its own LLVM.
find_program(BQ_CLANG clang PATHS ${LLVM_TOOLS_BINARY_DIR} NO_DEFAULT_PATH REQUIRED)

set(common BFloat16.c Cache.c CachePages.c CacheStorage.c Cpu.c Error.c Journal.c
  ReadWeight.c)
set(embedded Call.c Context.c Loans.c Model.c Scratch.c Weights.c)
set(flags -D_GNU_SOURCE -I${PROJECT_SOURCE_DIR}/include -fvisibility=hidden
  -Wall -Wextra -Wno-unused-parameter $<$<BOOL:${BQ_WERROR}>:-Werror>)

add_library(BQRuntime SHARED ${common} Standalone.c ThreadPool.c)
target_compile_options(BQRuntime PRIVATE ${flags})
target_link_libraries(BQRuntime PRIVATE ${BQ_PTHREADPOOL} m)

# Never built: it gives editors and linters the other sources' commands.
add_library(BQRuntimeSources OBJECT EXCLUDE_FROM_ALL ${embedded} NoThreadPool.c)
target_compile_options(BQRuntimeSources PRIVATE ${flags})

# Makes <arch>-ThreadPool.bc and <arch>-NoThreadPool.bc. They are empty if the
# C library of that architecture is not installed.
function(add_bitcode arch)
  set(compile ${BQ_CLANG} --target=${arch}-linux-gnu -std=c11)
  execute_process(
    COMMAND ${compile} -fsyntax-only -include stdlib.h -x c /dev/null
    RESULT_VARIABLE missing ERROR_QUIET)
  if(missing)
    message(STATUS "No C library for ${arch}: its targets will be refused")
    add_custom_command(OUTPUT ${arch}-NoThreadPool.bc ${arch}-ThreadPool.bc
      COMMAND truncate --size=0 ${arch}-NoThreadPool.bc ${arch}-ThreadPool.bc)
    return()
  endif()

  foreach(source ${common} ${embedded} NoThreadPool.c ThreadPool.c)
    add_custom_command(OUTPUT ${source}.${arch}.bc
      COMMAND ${compile} ${flags} -O2 -fPIC -fno-ident -emit-llvm
        -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${source}.${arch}.bc
        -MD -MF ${source}.${arch}.d
      DEPENDS ${source}
      DEPFILE ${source}.${arch}.d
      COMMAND_EXPAND_LISTS)
  endforeach()
  foreach(threads NoThreadPool ThreadPool)
    set(parts ${common} ${embedded} ${threads}.c)
    list(TRANSFORM parts APPEND .${arch}.bc)
    add_custom_command(OUTPUT ${arch}-${threads}.bc
      COMMAND llvm-link ${parts} -o ${arch}-${threads}.bc
      DEPENDS ${parts})
  endforeach()
endfunction()

add_bitcode(aarch64)
add_bitcode(x86_64)
add_custom_target(bq-runtime-bitcode DEPENDS
  aarch64-NoThreadPool.bc aarch64-ThreadPool.bc
  x86_64-NoThreadPool.bc x86_64-ThreadPool.bc)
