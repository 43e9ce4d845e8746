//===- Epilogue.h - Elementwise ops that a matmul absorbs -------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOVECTOR_EPILOGUE_H
#define BQ_LIB_CONVERSION_BQTOVECTOR_EPILOGUE_H

#include "bq/Conversion/Emitter.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::bq {

/// A chain of elementwise linalg ops, each the only reader of what comes
/// before. A kernel applies them to its results while those are in registers.
class Epilogue {
public:
  /// Takes the longest chain that follows `product`, which may be empty.
  explicit Epilogue(Value product);

  Value getResult() const { return result; }

  /// The other tensors that the chain reads.
  SmallVector<Value> getOperands() const;
  /// The operands and destinations that must have a row for each token.
  SetVector<Value> getTensorsWithRows() const;

  /// Equal for chains that compute the same.
  std::string getSignature() const;

  /// Maps results of a token, from `column` on. `buffers` hold the operands.
  Val apply(Val products, ValueRange buffers, Val token, Val column) const;

  /// Erases the chain, and leaves the product without uses. `rowSource` is a
  /// tensor with as many rows that exists before the product.
  void replaceWith(Value replacement, Value rowSource);

private:
  /// How an operand is indexed. The running value has no tensor.
  struct Operand {
    Value tensor;
    bool byToken = false;
    bool byColumn = false;
    /// The op through which the chain reads `tensor`, if any.
    linalg::BroadcastOp broadcast;
  };

  std::optional<Operand> classify(linalg::LinalgOp op,
                                  OpOperand *operand) const;
  bool tryToAppend(linalg::LinalgOp op);

  Value product, result;
  SmallVector<linalg::LinalgOp> ops;
  /// The inputs of all the ops, in order.
  SmallVector<Operand> operands;
};

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOVECTOR_EPILOGUE_H
