bq_add_library(BQToLinalg
  BQToLinalg.cpp
  LINK BQEmit)
