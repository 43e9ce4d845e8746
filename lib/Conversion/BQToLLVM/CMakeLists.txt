bq_add_library(BQToLLVM BQToLLVM.cpp LINK BQDialect BQTarget)
