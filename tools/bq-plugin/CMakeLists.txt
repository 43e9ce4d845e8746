add_library(BQPlugin MODULE Plugin.cpp)
target_link_libraries(BQPlugin PRIVATE BQSettings BQPipelines)
bq_export(BQPlugin Tools)
