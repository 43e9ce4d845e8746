//===- DequantizeKernel.cpp - Decodes packed weights ----------------------===//

#include "BQToVector/StepReader.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::bq;

/// Transposes a square of vectors, by swapping ever larger blocks.
static void transpose(MutableArrayRef<Val> vectors) {
  Emitter &b = vectors.front().getEmitter();
  auto size = int64_t(vectors.size());
  for (int64_t block = 1; block < size; block *= 2) {
    SmallVector<int64_t> evenBlocks, oddBlocks;
    for (int64_t lane : llvm::seq(size)) {
      evenBlocks.push_back(lane & block ? size + lane - block : lane);
      oddBlocks.push_back(evenBlocks.back() + block);
    }
    for (int64_t index : llvm::seq(size)) {
      if (index & block)
        continue;
      Val first = vectors[index], second = vectors[index + block];
      vectors[index] = b.emit<vector::ShuffleOp>(first, second, evenBlocks);
      vectors[index + block] =
          b.emit<vector::ShuffleOp>(first, second, oddBlocks);
    }
  }
}

static void decodeStep(const Kernel &kernel, Value packed, Matrix results,
                       Val firstRow, Val step) {
  int64_t lanes = kernel.isa.getLanes(), rows = kernel.type.getRows();
  int64_t columns = kernel.type.getColumns();
  FormatFacts facts(kStepColumns);
  StepReader reader(kernel, facts, packed, firstRow, step);
  for (int64_t first = 0; first < kStepColumns; first += lanes) {
    auto square = llvm::map_to_vector(
        llvm::seq(first, first + lanes), [&](int64_t column) {
          return reader.evaluate(kernel.layout.getValue(), column);
        });
    transpose(square);

    Val column = step * kStepColumns + first;
    auto store = [&] {
      for (auto [lane, values] : llvm::enumerate(square)) {
        // Rows past the last are copies of it.
        Val row = firstRow + int64_t(lane);
        results.store(rows % kPanelRows ? min(row, rows - 1) : row, column,
                      values);
      }
    };
    if (columns % kStepColumns == 0)
      store();
    else
      step.getEmitter().when(column < columns, store);
  }
}

void bq::emitDequantize(const Kernel &kernel, Emitter &outer,
                        ValueRange arguments) {
  kernel.parallel(
      "panel", outer.index(PackedLayout::getPanelCount(kernel.type)), arguments,
      [&](Emitter &b, Val panel, ValueRange buffers) {
        Val first = panel * kPanelRows;
        b.loop(first, min(first + kPanelRows, kernel.type.getRows()),
               kernel.isa.getLanes(), [&](Val row) {
                 b.repeat(b.index(PackedLayout::getStepCount(kernel.type)),
                          [&](Val step) {
                            decodeStep(kernel, buffers[0], {buffers[1]}, row,
                                       step);
                          });
               });
      });
}
