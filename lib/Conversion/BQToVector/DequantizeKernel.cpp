//===- DequantizeKernel.cpp - Decodes all rows, or some -------------------===//

#include "BQToVector/StepReader.h"
#include "BQToVector/Transpose.h"
#include "Emit/Numbers.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::bq;

namespace {

/// Decodes a strip into a tile on the stack, some columns at a time, and copies
/// rows out of that. Rows of a result are often a multiple of 4 KiB apart, so
/// writing to all of them at once would thrash one set of the cache.
class StripDecoder {
public:
  StripDecoder(const Kernel &kernel, Value weights, Val matrix, Val firstRow)
      : kernel(kernel), b(matrix.getEmitter()), lanes(kernel.isa.getLanes()),
        panels(kernel, weights, matrix, firstRow, lanes),
        tiles(Address::allocateOnStack(b, 2 * lanes * kTileRowBytes)) {}

  /// Writes `count` of the strip's rows, from `firstLane` on.
  void decode(Val firstLane, Val count, Matrix results, Val firstResultRow);

private:
  static constexpr int64_t kTileSteps = 4;
  static constexpr int64_t kTileColumns = kTileSteps * kStepColumns;
  static constexpr int64_t kTileRowBytes = kTileColumns * 4;

  void decodeStep(Val step, Address destination);
  void copyRow(Address source, Matrix results, Val row, Val firstColumn);

  const Kernel &kernel;
  Emitter &b;
  int64_t lanes;
  Panels panels;
  Address tiles;
};

} // namespace

void StripDecoder::decodeStep(Val step, Address destination) {
  panels.advanceTo(step);
  StepReader reader(kernel, panels.getStep(0, step));
  for (int64_t first = 0; first < kStepColumns; first += lanes) {
    auto square = llvm::map_to_vector(
        llvm::seq(first, first + lanes), [&](int64_t column) {
          return reader.evaluate(kernel.layout.getValue(), column);
        });
    transpose(square);
    for (auto [lane, values] : llvm::enumerate(square))
      (destination + (int64_t(lane) * kTileRowBytes + first * 4)).store(values);
  }
}

void StripDecoder::copyRow(Address source, Matrix results, Val row,
                           Val firstColumn) {
  int64_t columns = kernel.type.getColumns();
  for (int64_t column = 0; column < std::min(kTileColumns, columns);
       column += lanes) {
    auto copy = [&] {
      Val values = (source + column * 4).load(b.f32, lanes);
      results.store(row, firstColumn + column,
                    narrowFromF32(values, results.getElementType()));
    };
    // Only the last tile may lack this column.
    if (column <= (columns - 1) % kTileColumns)
      copy();
    else
      b.when(firstColumn + column < columns, copy);
  }
}

void StripDecoder::decode(Val firstLane, Val count, Matrix results,
                          Val firstResultRow) {
  auto getTile = [&](Val index) {
    return tiles + index % 2 * (lanes * kTileRowBytes);
  };
  int64_t steps = PackedLayout::getStepCount(kernel.type);
  int64_t rowsPerStep = lanes / kTileSteps;
  b.repeat(b.index(int64_t(llvm::alignTo(steps, kTileSteps)) + kTileSteps),
           [&](Val step) {
             Val tile = step / kTileSteps, part = step % kTileSteps;
             b.when(step < steps, [&] {
               decodeStep(step, getTile(tile) + part * (kStepColumns * 4));
             });
             // Each step also copies its share of the tile before, so that the
             // stores drain while it decodes.
             b.when(b.index(0) < tile, [&] {
               b.loop(max(part * rowsPerStep, firstLane),
                      min((part + 1) * rowsPerStep, firstLane + count), 1,
                      [&](Val lane) {
                        copyRow(getTile(tile - 1) + lane * kTileRowBytes,
                                results, firstResultRow + lane - firstLane,
                                (tile - 1) * kTileColumns);
                      });
             });
           });
}

void bq::emitDequantize(const Kernel &kernel, Emitter &b,
                        ValueRange arguments) {
  int64_t lanes = kernel.isa.getLanes(), rows = kernel.type.getMatrixRows();
  int64_t strips = llvm::divideCeilSigned(rows, lanes);
  kernel.parallel(
      "strip", b.index(kernel.type.getMatrices() * strips), [&](Val task) {
        Val matrix = task / strips, firstRow = task % strips * lanes;
        StripDecoder(kernel, arguments[0], matrix, firstRow)
            .decode(b.index(0), min(b.index(rows) - firstRow, lanes),
                    {arguments[1]}, matrix * rows + firstRow);
      });
}

void bq::emitGather(const Kernel &kernel, Emitter &b, ValueRange arguments) {
  int64_t lanes = kernel.isa.getLanes();
  kernel.parallel(
      "row", b.emit<memref::DimOp>(arguments[1], 0), [&](Val token) {
        Val row = b.emit<memref::LoadOp>(arguments[1], Value(token))
                      .to(b.getIndexType());
        StripDecoder(kernel, arguments[0], b.index(0), row / lanes * lanes)
            .decode(row % lanes, b.index(1), {arguments[2]}, token);
      });
}
