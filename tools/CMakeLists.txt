add_subdirectory(bq-opt)
add_subdirectory(bq-plugin)
