//===- Blocks.h - What decoders compute between matmuls ---------*- C++ -*-===//
//
// Each block is a few `linalg.generic` ops on f32 tensors that have a row for
// each token.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_IMPORT_MODEL_BLOCKS_H
#define BQ_LIB_IMPORT_MODEL_BLOCKS_H

#include "Model/ModelConfig.h"
#include "bq/Conversion/Emitter.h"

namespace mlir::bq {

/// The cosines and sines by which each element of a head turns, `[T, size]`.
struct Rotation {
  Value cosines, sines;
  bool pairsNeighbours = false;
};

/// For each token, some experts and their shares, `[T, k]`.
struct Routing {
  Value experts, shares;
};

class DecoderBlocks {
public:
  explicit DecoderBlocks(ImplicitLocOpBuilder &builder) : b(builder) {}

  using Body = function_ref<Val(Emitter &, ArrayRef<Val>)>;

  /// Builds a `linalg.generic` whose maps are written as in einsum, such as
  /// `td,d->td`. An axis that only the result has takes the next of `sizes`.
  Value map(StringRef spec, ValueRange inputs, Body body,
            ArrayRef<OpFoldResult> sizes = {}, Type element = {});
  /// The same, but the body's last argument is the result so far. That starts
  /// as `initial`, a scalar or a tensor.
  Value reduce(StringRef spec, ValueRange inputs, Value initial, Body body,
               ArrayRef<OpFoldResult> sizes = {});

  Value constant(float value);
  OpFoldResult getSize(Value tensor, int64_t axis);
  /// Splits one axis into several, or joins it with the next.
  Value split(Value tensor, int64_t axis, ArrayRef<OpFoldResult> sizes);
  Value join(Value tensor, int64_t axis);
  Value slice(Value tensor, int64_t axis, OpFoldResult first,
              OpFoldResult size);

  /// `addend` is a matrix, a vector for every row, or null.
  Value add(Value matrix, Value addend);
  /// Along the last axis: LayerNorm if it `centers`, and otherwise RMSNorm.
  Value normalize(Value x, Value weight, Value bias, double epsilon,
                  bool centers);
  /// Multiplies by `factors`, unless those are null.
  Value activate(Activation activation, Value x, Value factors);

  /// `divisors`, if not null, has one for each frequency.
  Rotation getRotation(const Rope &rope, Value positions, Value divisors);
  Value rotate(Value heads, const Rotation &rotation);

  /// Takes a softmax, and its `count` greatest terms.
  Routing route(Value logits, int64_t count, bool normalizesChosen);
  /// `[T, D]` to `[T * count, D]`.
  Value repeatRows(Value x, int64_t count);
  /// Adds each token's rows of `outputs`, times their shares, to `residual`.
  Value combine(Value outputs, const Routing &routing, Value residual);

private:
  Value build(StringRef spec, ValueRange inputs, Value initial, Type element,
              ArrayRef<OpFoldResult> sizes, Body body);

  ImplicitLocOpBuilder &b;
};

/// The position along a loop of the enclosing `linalg.generic`. The result's
/// axes come first.
Val getIndex(Emitter &b, unsigned loop);

} // namespace mlir::bq

#endif // BQ_LIB_IMPORT_MODEL_BLOCKS_H
