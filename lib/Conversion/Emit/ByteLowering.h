//===- ByteLowering.h - Turns quantized tensors into bytes ------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_EMIT_BYTELOWERING_H
#define BQ_LIB_CONVERSION_EMIT_BYTELOWERING_H

#include "bq/Dialect/BQ/IR/BQOps.h"

namespace mlir::bq {

/// What the lowerings share: each quantized tensor becomes a tensor of bytes,
/// wherever it flows. A subclass supplies the ops that compute.
class ByteLowering {
public:
  explicit ByteLowering(ModuleOp module)
      : module(module), symbols(module), builder(module.getContext()) {}
  virtual ~ByteLowering() = default;

  void run();

protected:
  virtual RankedTensorType getByteType(QuantizedType type);

  /// Each returns the op's replacement, built with `builder`.
  virtual Value lower(PackOp op) = 0;
  virtual Value lower(DequantizeOp op) = 0;
  virtual Value lower(MatmulOp op) = 0;

  /// The bytes of a quantized operand.
  Value getBytes(TypedValue<QuantizedType> value);

  /// A read-only view of a tensor, and the tensor that takes over a buffer
  /// that nothing writes any more.
  Value toBuffer(Value tensor);
  Value toTensor(Value buffer);

  ModuleOp module;
  SymbolTable symbols;
  OpBuilder builder;

private:
  Value lowerAny(Operation *op);
  Value lower(WeightOp op);
  Value lower(RoundActivationsOp op);
  Value getArenaView(Operation *op, QuantizedType type, int64_t offset);
  Value getString(Location location, StringRef text);
  void retypeQuantizedValues();
};

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_EMIT_BYTELOWERING_H
