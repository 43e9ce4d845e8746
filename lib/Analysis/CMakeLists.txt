bq_add_library(BQAnalysis
  BitMap.cpp
  BlockInterpreter.cpp
  CodeTable.cpp
  NormalForm.cpp
  PackedLayout.cpp
  SlotChoice.cpp
  LINK BQDialect)
