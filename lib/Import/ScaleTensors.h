//===- ScaleTensors.h - Reads the values of scale tensors -------*- C++ -*-===//
//
// Each function takes a tensor that `checkScaleType` accepts. U8 stands for
// E8M0, as it does in checkpoints from before safetensors had that type.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_IMPORT_SCALETENSORS_H
#define BQ_LIB_IMPORT_SCALETENSORS_H

#include "bq/Checkpoint/Safetensors.h"
#include "bq/Dialect/BQ/IR/BQAttrs.h"
#include "mlir/IR/Builders.h"

namespace mlir::bq {

/// Accepts f32, f16 and bf16, and E4M3 and E8M0 if `mayBeBytes`.
llvm::Error checkScaleType(const SafeTensor &tensor, bool mayBeBytes = false);

llvm::Error checkFinite(const SafeTensor &tensor);
/// Reads slowly, so it is for small tensors.
llvm::Error checkPositive(const SafeTensor &tensor);

float getScale(const SafeTensor &tensor, int64_t index);
SmallVector<float> getScales(const SafeTensor &tensor);

/// Whether `data` is one run of `period` bytes, again and again.
bool repeats(StringRef data, size_t period);
bool isUniform(const SafeTensor &tensor);
inline bool isAllZeros(StringRef data) {
  return data.find_first_not_of('\0') == StringRef::npos;
}

/// Emits an `arith.constant` of the tensor's own element type.
Value emitConstant(ImplicitLocOpBuilder &builder, const SafeTensor &tensor,
                   ArrayRef<int64_t> shape);

/// Emits the elements in their own type, as a matrix that stays in the file.
/// Few or equal ones are a constant instead, which passes can look into; it
/// has the tensor's shape if only sizes of 1 tell that from the matrix's.
Value emitScales(ImplicitLocOpBuilder &builder, const SafeTensor &tensor,
                 int64_t rows, int64_t columns);

/// Emits the elements as a vector of f32 that stays in the file.
Value emitScaleVector(ImplicitLocOpBuilder &builder, const SafeTensor &tensor);

/// For tensors of which only the bytes are read.
FormatAttr getByteFormat(MLIRContext *context);

/// Leaves out the sizes of 1.
SmallVector<int64_t> squeezeShape(ArrayRef<int64_t> shape);

} // namespace mlir::bq

#endif // BQ_LIB_IMPORT_SCALETENSORS_H
