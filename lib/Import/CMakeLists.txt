bq_add_library(BQImport
  Binding.cpp
  Checkpoint.cpp
  Config.cpp
  ConfigPlaces.cpp
  Conventions.cpp
  Describe.cpp
  Encodings.cpp
  IRFiles.cpp
  ImportFlags.cpp
  ImportKernels.cpp
  KVScales.cpp
  Kernels.cpp
  Model/Blocks.cpp
  Model/Decoder.cpp
  Model/ImportModel.cpp
  Model/ModelConfig.cpp
  Model/ModelTensors.cpp
  Model/Rope.cpp
  NameRules.cpp
  Recipe.cpp
  SafetensorsWeights.cpp
  ScaleTensors.cpp
  ScaledWeight.cpp
  Spellings.cpp
  Weight.cpp
  WeightSources.cpp
  LINK BQCheckpoint BQDialect BQEmit BQTransforms)
target_include_directories(BQImport PRIVATE . ../Conversion)
bq_embed(BQImport ${CMAKE_CURRENT_SOURCE_DIR}/codes.mlir Codes.inc)
