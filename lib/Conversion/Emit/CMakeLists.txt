bq_add_library(BQEmit
  ByteLowering.cpp
  Elementwise.cpp
  Emitter.cpp
  ExprEmitter.cpp
  Rounding.cpp
  LINK BQDialect)
