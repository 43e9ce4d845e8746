bq_add_library(BQCheckpoint
  Errors.cpp
  FileKind.cpp
  GgufFile.cpp
  GgufShards.cpp
  Json.cpp
  SafetensorsFile.cpp
  SafetensorsModel.cpp)
