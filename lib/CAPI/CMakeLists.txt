add_library(BQCAPI SHARED BlockQuant.cpp)
# The shared MLIR has no C API. Linking the file leaves out the static MLIR
# libraries that its target would bring.
target_link_libraries(BQCAPI PUBLIC BQHeaders PRIVATE BQSettings BQCompiler BQImport
  "$<LINK_LIBRARY:WHOLE_ARCHIVE,$<TARGET_FILE:MLIRCAPIIR>>")
bq_export(BQCAPI Libraries)
