//===- BQToLinalg.cpp - The reference lowering ----------------------------===//

#include "BQToLinalg/ReferenceCacheKernels.h"
#include "Emit/ByteLowering.h"
#include "Emit/Elementwise.h"
#include "Emit/Encoding.h"
#include "Emit/FileBlockReader.h"
#include "Emit/Numbers.h"
#include "bq/Conversion/Passes.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::bq {
#define GEN_PASS_DEF_BQTOLINALGPASS
#include "bq/Conversion/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

namespace {

/// Computes an element of a quantized tensor from its bytes.
class ElementDecoder {
public:
  ElementDecoder(QuantizedType type, Value bytes) : type(type), bytes(bytes) {}

  Val operator()(Emitter &, Val row, Val column) const {
    return decodeElement(
        type.getFormat(), type.getRowBytes(), column,
        [&](Val byte) { return emitExtract(bytes, row, byte); });
  }

private:
  QuantizedType type;
  Value bytes;
};

class ReferenceLowering : public ByteLowering {
public:
  using ByteLowering::ByteLowering;

private:
  Value lower(PackOp op) override { return getBytes(op.getWeights()); }
  Value lower(DequantizeOp op) override {
    return decodeAll(op.getLoc(), op.getWeights(),
                     op.getType().getElementType());
  }
  Value lower(GatherOp op) override;
  Value lower(MatmulOp op) override;
  Value transcode(Operation *op, Value source,
                  const Transcoding &transcoding) override;
  Value lower(ExpertMatmulOp op) override;
  CacheKernels &getCacheKernels() override { return cacheKernels; }

  ElementDecoder getDecoder(TypedValue<QuantizedType> weights) {
    return {weights.getType(), getBytes(weights)};
  }
  Value decodeAll(Location location, TypedValue<QuantizedType> weights,
                  Type element) {
    return emitMatrix(
        builder, location, builder.getIndexAttr(weights.getType().getRows()),
        weights.getType().getColumns(), getDecoder(weights), element);
  }
  OpFoldResult getRows(Value tensor) {
    return tensor::getMixedSize(builder, tensor.getLoc(), tensor, 0);
  }

  ReferenceCacheKernels cacheKernels;
};

struct BQToLinalg : bq::impl::BQToLinalgPassBase<BQToLinalg> {
  void runOnOperation() override {
    if (failed(ReferenceLowering(getOperation()).run()))
      signalPassFailure();
  }
};

} // namespace

Value ReferenceLowering::lower(GatherOp op) {
  ElementDecoder decode = getDecoder(op.getWeights());
  return emitMatrix(
      builder, op.getLoc(), getRows(op.getIndices()),
      op.getType().getDimSize(1),
      [&](Emitter &b, Val row, Val column) {
        return decode(b, emitExtractIndex(op.getIndices(), row), column);
      },
      op.getType().getElementType());
}

Value ReferenceLowering::lower(MatmulOp op) {
  Location location = op.getLoc();
  Type f32 = builder.getF32Type();
  Value weights = decodeAll(location, op.getWeights(), f32);
  Value empty = tensor::EmptyOp::create(
      builder, location,
      {getRows(op.getInput()),
       builder.getIndexAttr(op.getType().getDimSize(1))},
      f32);
  Value zero =
      arith::ConstantOp::create(builder, location, builder.getF32FloatAttr(0));
  Value zeros =
      linalg::FillOp::create(builder, location, zero, empty).getResult(0);
  return linalg::MatmulTransposeBOp::create(
             builder, location, ValueRange{op.getInput(), weights}, zeros)
      .getResult(0);
}

Value ReferenceLowering::lower(ExpertMatmulOp op) {
  QuantizedType type = op.getWeights().getType();
  ElementDecoder decode = getDecoder(op.getWeights());
  return emitMatrix(
      builder, op.getLoc(), getRows(op.getInput()), type.getMatrixRows(),
      [&](Emitter &b, Val token, Val output) {
        Val row =
            emitExtractIndex(op.getExperts(), token) * type.getMatrixRows() +
            output;
        return b.loop(
            b.index(0), b.index(type.getColumns()), 1, b.constant(b.f32, 0),
            [&](Val column, Emitter::Carried sum) -> Emitter::Carried {
              Val x = widenToF32(emitExtract(op.getInput(), token, column));
              return {sum[0] + x * decode(b, row, column)};
            })[0];
      });
}

/// Reads the span of `source` that starts at `column`, as words.
static SmallVector<Val> extractWords(Value source, Val row, Val column,
                                     int64_t units, int64_t unitBytes) {
  Emitter &b = row.getEmitter();
  SmallVector<Val> words(llvm::divideCeil(units * unitBytes, 4),
                         b.constant(b.i32, 0));
  for (int64_t unit : llvm::seq(units)) {
    Val bits = emitExtract(source, row, column + unit)
                   .as(b.getIntegerType(unitBytes * 8));
    Val &word = words[unit * unitBytes / 4];
    word = word | bits.to(b.i32) << unit * unitBytes % 4 * 8;
  }
  return words;
}

/// Inserts one slice, since a long chain of inserts is very slow to bufferize.
static Val insertWords(ArrayRef<Val> words, int64_t size, Value target,
                       Value row, Value column) {
  Emitter &b = words.front().getEmitter();
  SmallVector<Value> bytes;
  for (int64_t byte : llvm::seq(size))
    bytes.push_back((words[byte / 4] >> byte % 4 * 8).to(b.i8));
  using Extents = SmallVector<OpFoldResult>;
  Attribute one = b.getIndexAttr(1);
  return b.emit<tensor::InsertSliceOp>(
      b.emit<tensor::FromElementsOp>(bytes), target, Extents{row, column},
      Extents{one, b.getIndexAttr(size)}, Extents{one, one});
}

/// A block's bytes share its reductions, so this is a loop over spans and not
/// a `linalg.generic` over bytes.
Value ReferenceLowering::transcode(Operation *op, Value source,
                                   const Transcoding &transcoding) {
  auto type = cast<QuantizedType>(op->getResult(0).getType());
  int64_t spansPerRow = type.getColumns() / transcoding.elements;
  int64_t unitBytes = isa<QuantizeOp>(op) ? 4 : 1;
  int64_t units = transcoding.sourceBytes / unitBytes;
  Emitter b(op);
  Val empty = b.emit<tensor::EmptyOp>(getByteType(type), ValueRange());
  return b.loop(b.index(0), b.index(type.getRows() * spansPerRow), 1, empty,
                [&](Val position, Emitter::Carried bytes) -> Emitter::Carried {
                  Val row = position / spansPerRow,
                      span = position % spansPerRow;
                  SmallVector<Val> words = transcodeWords(
                      transcoding, extractWords(source, row, span * units,
                                                units, unitBytes));
                  return {insertWords(words, transcoding.targetBytes, bytes[0],
                                      row, span * transcoding.targetBytes)};
                })[0];
}
