bq_add_library(BQEmit
  Buffers.cpp
  ByteLowering.cpp
  CacheKernels.cpp
  CacheLowering.cpp
  Elementwise.cpp
  Emitter.cpp
  Encoding.cpp
  ExprEmitter.cpp
  FileBlockReader.cpp
  Indexing.cpp
  Interleave.cpp
  Numbers.cpp
  Rounding.cpp
  LINK BQTransforms)
