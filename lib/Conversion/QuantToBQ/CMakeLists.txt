bq_add_library(BQQuantToBQ QuantToBQ.cpp LINK BQDialect)
