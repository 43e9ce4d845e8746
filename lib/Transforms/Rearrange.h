//===- Rearrange.h - Builders that move a tensor's elements -----*- C++ -*-===//
//
// Each of these gives a constant for a constant, and its operand if there is
// nothing to do.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_TRANSFORMS_REARRANGE_H
#define BQ_LIB_TRANSFORMS_REARRANGE_H

#include "mlir/IR/Builders.h"

namespace mlir::bq {

/// The index for which `takeLines` gives zeros.
inline constexpr int32_t kZeroLine = -1;

/// Returns null unless `tensor` is a constant whose elements are in the IR.
DenseElementsAttr getDenseConstant(Value tensor);

Value reshapeTensor(ImplicitLocOpBuilder &b, Value tensor,
                    ArrayRef<int64_t> shape);

Value transposeMatrix(ImplicitLocOpBuilder &b, Value matrix);

/// Picks rows or columns of a matrix, whose other size may be dynamic.
Value takeLines(ImplicitLocOpBuilder &b, Value matrix, unsigned dim,
                ArrayRef<int32_t> indices);

Value concatRows(ImplicitLocOpBuilder &b, ValueRange matrices);

Value widenToF32(ImplicitLocOpBuilder &b, Value tensor);

/// Returns `init` with each element computed from those of `inputs`, which are
/// read through `maps`.
Value createElementwise(ImplicitLocOpBuilder &b, ValueRange inputs,
                        SmallVector<AffineMap> maps, Value init,
                        function_ref<Value(ValueRange)> compute);

/// Reads `tensor` at `indices`, which are of any integer type.
Value extractElement(ImplicitLocOpBuilder &b, Value tensor, ValueRange indices);

} // namespace mlir::bq

#endif // BQ_LIB_TRANSFORMS_REARRANGE_H
