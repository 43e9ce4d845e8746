//===- DequantizeKernel.cpp - Decodes all rows, or some -------------------===//

#include "BQToVector/StepReader.h"
#include "BQToVector/Transpose.h"
#include "Emit/Numbers.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::bq;

/// Decodes a strip from left to right. `use` gets one vector from each of the
/// strip's rows at a time, and the column at which they start.
static void decodeStrip(const Kernel &kernel, const Panels &panels, Emitter &b,
                        function_ref<void(ArrayRef<Val>, Val column)> use) {
  int64_t lanes = kernel.isa.getLanes(), columns = kernel.type.getColumns();
  FormatFacts facts(kStepColumns);
  b.repeat(b.index(PackedLayout::getStepCount(kernel.type)), [&](Val step) {
    panels.advanceTo(step);
    StepReader reader(kernel, facts, panels.getStep(0, step));
    for (int64_t first = 0; first < kStepColumns; first += lanes) {
      auto square = llvm::map_to_vector(
          llvm::seq(first, first + lanes), [&](int64_t column) {
            return reader.evaluate(kernel.layout.getValue(), column);
          });
      transpose(square);
      Val column = step * kStepColumns + first;
      if (columns % kStepColumns == 0)
        use(square, column);
      else
        b.when(column < columns, [&] { use(square, column); });
    }
  });
}

void bq::emitDequantize(const Kernel &kernel, Emitter &b,
                        ValueRange arguments) {
  int64_t lanes = kernel.isa.getLanes(), rows = kernel.type.getMatrixRows();
  int64_t strips = llvm::divideCeilSigned(rows, lanes);
  Matrix results{arguments[1]};
  kernel.parallel(
      "strip", b.index(kernel.type.getMatrices() * strips), [&](Val task) {
        Val matrix = task / strips, firstRow = task % strips * lanes;
        Panels panels(kernel, arguments[0], matrix, firstRow, lanes);
        decodeStrip(kernel, panels, b, [&](ArrayRef<Val> square, Val column) {
          for (auto [lane, values] : llvm::enumerate(square)) {
            // Rows past the last are copies of it.
            Val row = firstRow + int64_t(lane);
            results.store(
                matrix * rows + (rows % lanes ? min(row, rows - 1) : row),
                column, narrowFromF32(values, results.getElementType()));
          }
        });
      });
}

void bq::emitGather(const Kernel &kernel, Emitter &b, ValueRange arguments) {
  int64_t lanes = kernel.isa.getLanes();
  Matrix results{arguments[2]};
  kernel.parallel(
      "row", b.emit<memref::DimOp>(arguments[1], 0), [&](Val token) {
        Val row = b.emit<memref::LoadOp>(arguments[1], Value(token))
                      .to(b.getIndexType());
        Panels panels(kernel, arguments[0], b.index(0), row / lanes * lanes,
                      lanes);
        Address decoded = Address::allocateOnStack(b, lanes * lanes * 4);
        decodeStrip(kernel, panels, b, [&](ArrayRef<Val> square, Val column) {
          for (auto [lane, values] : llvm::enumerate(square))
            (decoded + int64_t(lane) * lanes * 4).store(values);
          Val values = (decoded + row % lanes * (lanes * 4)).load(b.f32, lanes);
          results.store(token, column,
                        narrowFromF32(values, results.getElementType()));
        });
      });
}
