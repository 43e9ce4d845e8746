bq_add_library(BQAnalysis
  BitMap.cpp
  CodeTable.cpp
  NormalForm.cpp
  PackedLayout.cpp
  SlotChoice.cpp
  LINK BQDialect)
