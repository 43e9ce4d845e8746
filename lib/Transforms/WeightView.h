//===- WeightView.h - Tensors that only rearrange weights -------*- C++ -*-===//

#ifndef BQ_LIB_TRANSFORMS_WEIGHTVIEW_H
#define BQ_LIB_TRANSFORMS_WEIGHTVIEW_H

#include "bq/Dialect/BQ/IR/BQOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace mlir::bq {

/// A tensor as a strided view of a `bq.dequantize` result. Transposes permute
/// strides, reshapes split and merge them, and broadcasts make them zero.
struct WeightView {
  struct Dim {
    /// Dynamic only if the stride is zero, whatever a cast has hidden.
    int64_t size;
    /// Zero if the size is 1.
    int64_t stride;
  };

  /// Fails if `value` is anything but a rearranged matrix of weights.
  static std::optional<WeightView> get(Value value);

  /// Returns the view, with one dimension per loop, that `op`'s body reads from
  /// `operand`. `scalar` is that block argument, or a cast of it.
  static std::optional<WeightView> getInLoops(linalg::LinalgOp op,
                                              OpOperand &operand, Value scalar);

  TypedValue<QuantizedType> weights;
  SmallVector<Dim> dims;
  /// The type to which casts have rounded the weights, if any.
  Type rounding;
};

/// Returns the source of a chain of `arith.extf` and `arith.truncf`.
Value skipFloatCasts(Value value);

/// Returns what the body of `op` yields for its first result.
inline Value getYielded(linalg::LinalgOp op) {
  return op.getBlock()->getTerminator()->getOperand(0);
}

} // namespace mlir::bq

#endif // BQ_LIB_TRANSFORMS_WEIGHTVIEW_H
