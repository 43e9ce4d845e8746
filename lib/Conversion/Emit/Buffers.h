//===- Buffers.h - Passes tensors to kernels and the runtime ----*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_EMIT_BUFFERS_H
#define BQ_LIB_CONVERSION_EMIT_BUFFERS_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::bq {

MemRefType getBufferType(Type tensorType);

/// A read-only view of a tensor, and the tensor that takes over a buffer that
/// nothing writes any more.
Value toBuffer(OpBuilder &builder, Value tensor);
Value toTensor(OpBuilder &builder, Value buffer);

/// Views a matrix as one run of elements.
Value flattenMatrix(OpBuilder &builder, Value buffer);

/// Calls a C function, declaring it if need be. It gets the address of each
/// buffer's descriptor. Returns null if there is no `result`.
Value callRuntime(OpBuilder &builder, Location location, SymbolTable &symbols,
                  StringRef name, ValueRange arguments, Type result = {});

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_EMIT_BUFFERS_H
