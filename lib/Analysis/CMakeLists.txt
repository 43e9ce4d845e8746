bq_add_library(BQAnalysis
  CodeTable.cpp
  NormalForm.cpp
  PackedLayout.cpp
  SlotChoice.cpp
  LINK BQDialect)
