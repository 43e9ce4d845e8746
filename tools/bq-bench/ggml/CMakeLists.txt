# A project of its own, configured by tools/build-ggml once for each target.
cmake_minimum_required(VERSION 3.25)
project(BQBenchGgml LANGUAGES C CXX)

set(BQ_GGML_SOURCE "" CACHE PATH "The ggml folder of llama.cpp")
set(BQ_TARGET host CACHE STRING "host, or a CPU for -march")

set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POLICY_DEFAULT_CMP0063 NEW)
set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)

set(BUILD_SHARED_LIBS OFF)
set(GGML_CPU_REPACK ON)
set(GGML_LLAMAFILE ON)
# ggml's own pool lets the caller say how long idle threads spin.
set(GGML_OPENMP OFF)
if(BQ_TARGET STREQUAL host)
  set(GGML_NATIVE ON)
else()
  foreach(option NATIVE SSE42 AVX AVX2 BMI2 F16C FMA)
    set(GGML_${option} OFF)
  endforeach()
  add_compile_options(-march=${BQ_TARGET})
endif()
add_subdirectory(${BQ_GGML_SOURCE} ggml EXCLUDE_FROM_ALL SYSTEM)

add_library(bq-bench-ggml MODULE GgmlPeer.cpp)
set_target_properties(bq-bench-ggml PROPERTIES
  PREFIX "" OUTPUT_NAME bq-bench-ggml-${BQ_TARGET})
target_compile_features(bq-bench-ggml PRIVATE cxx_std_20)
target_compile_options(bq-bench-ggml PRIVATE -Wall -Wextra -Werror)
target_link_libraries(bq-bench-ggml PRIVATE ggml)

# tools/bench-model runs llama.cpp, on the same ggml.
add_subdirectory(${BQ_GGML_SOURCE}/.. llama EXCLUDE_FROM_ALL SYSTEM)
add_library(bq-bench-llama MODULE LlamaPeer.cpp)
set_target_properties(bq-bench-llama PROPERTIES PREFIX "")
target_compile_features(bq-bench-llama PRIVATE cxx_std_20)
target_compile_options(bq-bench-llama PRIVATE -Wall -Wextra -Werror)
target_link_libraries(bq-bench-llama PRIVATE llama)
