bq_add_library(BQEmit
  ByteLowering.cpp
  CacheKernels.cpp
  Elementwise.cpp
  Emitter.cpp
  Encoding.cpp
  ExprEmitter.cpp
  FileBlockReader.cpp
  Numbers.cpp
  Rounding.cpp
  LINK BQDialect)
