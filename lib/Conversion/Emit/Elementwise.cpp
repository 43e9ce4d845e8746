//===- Elementwise.cpp - A linalg.generic over a matrix -------------------===//

#include "Emit/Elementwise.h"

#include "Emit/Numbers.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::bq;

Value bq::emitMatrix(OpBuilder &builder, Location location, OpFoldResult rows,
                     int64_t columns,
                     function_ref<Val(Emitter &, Val, Val)> body,
                     Type element) {
  if (!element)
    element = builder.getF32Type();
  Value empty = tensor::EmptyOp::create(
      builder, location, {rows, builder.getIndexAttr(columns)}, element);
  constexpr auto kParallel = utils::IteratorType::parallel;
  auto generic = linalg::GenericOp::create(
      builder, location, empty.getType(), ValueRange(), empty,
      builder.getMultiDimIdentityMap(2), {kParallel, kParallel},
      [&](OpBuilder &inner, Location, ValueRange) {
        Emitter b(location, inner.getInsertionBlock());
        Val row = b.wrap(linalg::IndexOp::create(b, 0));
        Val column = b.wrap(linalg::IndexOp::create(b, 1));
        linalg::YieldOp::create(
            b, Value(narrowFromF32(body(b, row, column), element)));
      });
  return generic.getResult(0);
}

Val bq::emitExtractIndex(Value indices, Val position) {
  Emitter &b = position.getEmitter();
  return b.wrap(tensor::ExtractOp::create(b, indices, Value(position)))
      .to(b.getIndexType());
}

Val bq::emitExtract(Value matrix, Val row, Val column) {
  Emitter &b = row.getEmitter();
  return b.wrap(tensor::ExtractOp::create(b, matrix, ValueRange{row, column}));
}
