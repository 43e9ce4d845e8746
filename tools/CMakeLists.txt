# Its probes of the machine's limits are written for x86.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_subdirectory(bq-bench)
endif()
add_subdirectory(bq-compile)
add_subdirectory(bq-import)
add_subdirectory(bq-opt)
add_subdirectory(bq-plugin)
add_subdirectory(bq-run)
