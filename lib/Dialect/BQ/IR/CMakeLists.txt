bq_add_library(BQDialect
  BQAttrs.cpp
  BQCacheOps.cpp
  BQDialect.cpp
  BQOps.cpp
  BQScaleOps.cpp
  BQTypes.cpp
  FormatFacts.cpp
  FormatParser.cpp
  FormatPrinter.cpp
  FormatRegistry.cpp
  Transcoding.cpp)

# Codebooks come first, since the declarations refer to them.
set(formats codebooks plain legacy k-quants i-quants low-bit microscaling
  ipex-llm bitsandbytes)
list(TRANSFORM formats REPLACE .+ ${PROJECT_SOURCE_DIR}/lib/Formats/\\0.mlir)
add_custom_command(OUTPUT BuiltinFormats.mlir
  COMMAND ${CMAKE_COMMAND} -E cat ${formats} > BuiltinFormats.mlir
  DEPENDS ${formats})
bq_embed(BQDialect ${CMAKE_CURRENT_BINARY_DIR}/BuiltinFormats.mlir
  BuiltinFormats.inc)
