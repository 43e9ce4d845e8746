bq_add_library(BQImport
  Checkpoint.cpp
  Config.cpp
  ConfigPlaces.cpp
  Conventions.cpp
  Describe.cpp
  FormatFiles.cpp
  ImportFlags.cpp
  ImportKernels.cpp
  KVScales.cpp
  Kernels.cpp
  Recipe.cpp
  SafetensorsWeights.cpp
  ScaleTensors.cpp
  ScaledWeight.cpp
  Spellings.cpp
  Weight.cpp
  WeightSources.cpp
  LINK BQCheckpoint BQDialect BQTransforms)
bq_embed(BQImport ${CMAKE_CURRENT_SOURCE_DIR}/codes.mlir Codes.inc)
