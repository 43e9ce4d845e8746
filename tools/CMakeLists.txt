add_subdirectory(bq-opt)
add_subdirectory(bq-plugin)
add_subdirectory(bq-import)
