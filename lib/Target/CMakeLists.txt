bq_add_library(BQTarget CpuTarget.cpp GpuTarget.cpp)
