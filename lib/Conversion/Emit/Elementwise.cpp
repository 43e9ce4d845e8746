//===- Elementwise.cpp - A linalg.generic over a matrix -------------------===//

#include "Emit/Elementwise.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::bq;

Value bq::emitMatrix(OpBuilder &builder, Location location, OpFoldResult rows,
                     int64_t columns,
                     function_ref<Val(Emitter &, Val, Val)> body) {
  Value empty = tensor::EmptyOp::create(builder, location,
                                        {rows, builder.getIndexAttr(columns)},
                                        builder.getF32Type());
  constexpr auto kParallel = utils::IteratorType::parallel;
  auto generic = linalg::GenericOp::create(
      builder, location, empty.getType(), ValueRange(), empty,
      builder.getMultiDimIdentityMap(2), {kParallel, kParallel},
      [&](OpBuilder &inner, Location, ValueRange) {
        Emitter b(location, inner.getInsertionBlock());
        Val row = b.wrap(linalg::IndexOp::create(b, 0));
        Val column = b.wrap(linalg::IndexOp::create(b, 1));
        linalg::YieldOp::create(b, Value(body(b, row, column)));
      });
  return generic.getResult(0);
}

Val bq::emitExtract(Value matrix, Val row, Val column) {
  Emitter &b = row.getEmitter();
  return b.wrap(tensor::ExtractOp::create(b, matrix, ValueRange{row, column}));
}
