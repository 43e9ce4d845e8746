find_library(BQ_PTHREADPOOL pthreadpool REQUIRED)
find_path(BQ_VULKAN_HEADERS vulkan/vulkan_core.h REQUIRED)
# The compiler reads this bitcode, so the tools must be those of its own LLVM.
find_program(BQ_CLANG clang PATHS ${LLVM_TOOLS_BINARY_DIR} NO_DEFAULT_PATH REQUIRED)

set(common BFloat16.c Cache.c CachePages.c CacheStorage.c Cpu.c Error.c Journal.c
  ReadWeight.c)
set(embedded Call.c Context.c Loans.c Model.c Scratch.c Weights.c)
set(gpu GPU/Driver.c GPU/Gpu.c GPU/HostData.c GPU/Residents.c)
set(drivers GPU/Cuda.c GPU/Hip.c GPU/VulkanDevice.c GPU/VulkanQueue.c)
set(flags -D_GNU_SOURCE -I${PROJECT_SOURCE_DIR}/include -fvisibility=hidden
  -Wall -Wextra -Wno-unused-parameter $<$<BOOL:${BQ_WERROR}>:-Werror>)

add_library(BQRuntime SHARED ${common} Standalone.c ThreadPool.c)
target_compile_options(BQRuntime PRIVATE ${flags})
target_link_libraries(BQRuntime PRIVATE ${BQ_PTHREADPOOL} m)
bq_export(BQRuntime Tools)

# Never built: it gives editors and linters the other sources' commands.
add_library(BQRuntimeSources OBJECT EXCLUDE_FROM_ALL ${embedded} NoThreadPool.c
  ${gpu} ${drivers})
target_compile_options(BQRuntimeSources PRIVATE ${flags})

# compile_bitcode(<arch> <source>...)
function(compile_bitcode arch)
  foreach(source ${ARGN})
    add_custom_command(OUTPUT ${source}.${arch}.bc
      COMMAND ${BQ_CLANG} --target=${arch}-linux-gnu -std=c11 ${flags}
        -idirafter ${BQ_VULKAN_HEADERS} -O2 -fPIC -fno-ident -emit-llvm
        -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${source}.${arch}.bc
        -MD -MF ${source}.${arch}.d
      DEPENDS ${source}
      DEPFILE ${source}.${arch}.d
      COMMAND_EXPAND_LISTS)
  endforeach()
endfunction()

# link_bitcode(<output> <arch> <source>...)
function(link_bitcode output arch)
  list(TRANSFORM ARGN APPEND .${arch}.bc OUTPUT_VARIABLE parts)
  add_custom_command(OUTPUT ${output}
    COMMAND llvm-link ${parts} -o ${output}
    DEPENDS ${parts})
endfunction()

# Makes <arch>-ThreadPool.bc and <arch>-NoThreadPool.bc. They are empty if the
# C library of that architecture is not installed.
function(add_bitcode arch)
  execute_process(
    COMMAND ${BQ_CLANG} --target=${arch}-linux-gnu -fsyntax-only
      -include stdlib.h -x c /dev/null
    RESULT_VARIABLE missing ERROR_QUIET)
  if(missing)
    message(STATUS "No C library for ${arch}: its targets will be refused")
    add_custom_command(OUTPUT ${arch}-NoThreadPool.bc ${arch}-ThreadPool.bc
      COMMAND truncate --size=0 ${arch}-NoThreadPool.bc ${arch}-ThreadPool.bc)
    return()
  endif()

  compile_bitcode(${arch} ${common} ${embedded} NoThreadPool.c ThreadPool.c)
  foreach(threads NoThreadPool ThreadPool)
    link_bitcode(${arch}-${threads}.bc ${arch} ${common} ${embedded} ${threads}.c)
  endforeach()
endfunction()

add_bitcode(aarch64)
add_bitcode(x86_64)

# A library for a GPU links one of these too. Its host is this architecture.
set(host ${CMAKE_SYSTEM_PROCESSOR})
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/GPU)
compile_bitcode(${host} ${gpu} ${drivers})
link_bitcode(Cuda.bc ${host} ${gpu} GPU/Cuda.c)
link_bitcode(Hip.bc ${host} ${gpu} GPU/Hip.c)
link_bitcode(Vulkan.bc ${host} ${gpu} GPU/VulkanDevice.c GPU/VulkanQueue.c)

add_custom_target(bq-runtime-bitcode DEPENDS
  aarch64-NoThreadPool.bc aarch64-ThreadPool.bc
  x86_64-NoThreadPool.bc x86_64-ThreadPool.bc Cuda.bc Hip.bc Vulkan.bc)
