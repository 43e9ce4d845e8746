bq_add_library(BQImport
  FormatFiles.cpp
  ImportFlags.cpp
  ImportKernels.cpp
  Kernels.cpp
  WeightSources.cpp
  LINK BQCheckpoint BQDialect BQTransforms)
