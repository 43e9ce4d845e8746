add_library(BQPlugin MODULE Plugin.cpp)
target_compile_definitions(BQPlugin PRIVATE BQ_VERSION="${PROJECT_VERSION}")
target_link_libraries(BQPlugin PRIVATE BQPipelines)
