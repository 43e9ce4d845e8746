//===- ByteLowering.h - Turns quantized tensors into bytes ------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_EMIT_BYTELOWERING_H
#define BQ_LIB_CONVERSION_EMIT_BYTELOWERING_H

#include "Emit/Buffers.h"
#include "bq/Dialect/BQ/IR/BQOps.h"

namespace mlir::bq {

class CacheKernels;

/// What the lowerings share: each quantized tensor becomes a tensor of bytes,
/// and each cache an integer, wherever it flows. A subclass supplies the ops
/// that compute.
class ByteLowering {
public:
  explicit ByteLowering(ModuleOp module)
      : module(module), symbols(module), builder(module.getContext()) {}
  virtual ~ByteLowering() = default;

  LogicalResult run();

protected:
  virtual RankedTensorType getByteType(QuantizedType type);

  /// Each returns the op's replacement, built with `builder`, or null if it has
  /// left the op without uses. Indices are already checked, and a dequantized
  /// stack of experts is returned as one matrix.
  virtual Value lower(PackOp op) = 0;
  virtual Value lower(DequantizeOp op) = 0;
  virtual Value lower(GatherOp op) = 0;
  virtual Value lower(MatmulOp op) = 0;
  virtual Value lower(ExpertMatmulOp op) = 0;
  /// Lowers `bq.quantize` and `bq.convert`. `source` holds f32s or bytes.
  virtual Value transcode(Operation *op, Value source,
                          const Transcoding &transcoding) = 0;
  virtual CacheKernels &getCacheKernels() = 0;

  /// The bytes of a quantized operand.
  Value getBytes(TypedValue<QuantizedType> value);

  Value toBuffer(Value tensor) { return bq::toBuffer(builder, tensor); }
  Value toTensor(Value buffer) { return bq::toTensor(builder, buffer); }
  /// Kernels serve any number of rows.
  Value withDynamicRows(Value buffer);

  /// What a matmul multiplies, once it has absorbed any op that rounds it.
  static std::pair<Value, Precision> absorbRounding(Value input);

  /// Fails at run time unless two tensors have equally many rows.
  void requireSameRows(Value lhs, Value rhs, const Twine &message);
  /// The same, unless each index is from zero to below `limit`.
  virtual void requireIndicesBelow(Value indices, int64_t limit,
                                   const Twine &message);

  ModuleOp module;
  SymbolTable symbols;
  OpBuilder builder;

private:
  Value lowerAny(Operation *op);
  Value lower(WeightOp op);
  Value lower(RoundActivationsOp op);
  Value lower(FakeQuantizeOp op);
  Value lower(InterleaveOp op);
  void checkIndices(Value indices, int64_t limit, const Twine &what);
  Value mergeExperts(TypedValue<RankedTensorType> tensor);
  Value restoreExperts(Value matrix, RankedTensorType type);
  Value getArenaView(Operation *op, Type type, int64_t offset);
  Value getString(Location location, StringRef text);
  void retypeValues();

  /// By the types and attributes of the op.
  DenseMap<std::pair<Type, Attribute>, StringAttr> interleavers;
};

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_EMIT_BYTELOWERING_H
