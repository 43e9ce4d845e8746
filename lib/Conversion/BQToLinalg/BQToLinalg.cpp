//===- BQToLinalg.cpp - The reference lowering ----------------------------===//

#include "Emit/ByteLowering.h"
#include "Emit/Elementwise.h"
#include "Emit/FileBlockReader.h"
#include "bq/Conversion/Passes.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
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

class ReferenceLowering : public ByteLowering {
public:
  using ByteLowering::ByteLowering;

private:
  Value lower(PackOp op) override { return getBytes(op.getWeights()); }
  Value lower(DequantizeOp op) override {
    return decode(op.getLoc(), op.getWeights());
  }
  Value lower(MatmulOp op) override;

  Value decode(Location location, TypedValue<QuantizedType> weights);
};

struct BQToLinalg : bq::impl::BQToLinalgPassBase<BQToLinalg> {
  void runOnOperation() override { ReferenceLowering(getOperation()).run(); }
};

} // namespace

Value ReferenceLowering::decode(Location location,
                                TypedValue<QuantizedType> weights) {
  QuantizedType type = weights.getType();
  FormatAttr format = type.getFormat();
  FormatFacts facts(format.getElements());
  Value bytes = getBytes(weights);
  return emitMatrix(
      builder, location, builder.getIndexAttr(type.getRows()),
      type.getColumns(), [&](Emitter &b, Val row, Val column) {
        Val firstByte = column / format.getElements() * format.getBytes();
        FileBlockReader reader(
            facts, firstByte, /*unitBytes=*/1, type.getRowBytes(),
            [&](Val byte) { return emitExtract(bytes, row, byte); });
        return reader.emit(
            format.getValue(),
            {.dynamic = (column % format.getElements()).to(b.i32)});
      });
}

Value ReferenceLowering::lower(MatmulOp op) {
  Location location = op.getLoc();
  Value weights = decode(location, op.getWeights());
  ReifiedRankedShapedTypeDims shapes;
  (void)op.reifyResultShapes(builder, shapes);
  Value empty = tensor::EmptyOp::create(builder, location, shapes[0],
                                        builder.getF32Type());
  Value zero =
      arith::ConstantOp::create(builder, location, builder.getF32FloatAttr(0));
  Value zeros =
      linalg::FillOp::create(builder, location, zero, empty).getResult(0);
  return linalg::MatmulTransposeBOp::create(
             builder, location, ValueRange{op.getInput(), weights}, zeros)
      .getResult(0);
}
