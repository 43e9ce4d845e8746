bq_add_library(BQToLinalg
  BQToLinalg.cpp
  ReferenceCacheKernels.cpp
  LINK BQEmit)
