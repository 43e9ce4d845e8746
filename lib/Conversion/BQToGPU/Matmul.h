//===- Matmul.h - Matmuls on a GPU ------------------------------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOGPU_MATMUL_H
#define BQ_LIB_CONVERSION_BQTOGPU_MATMUL_H

#include "BQToGPU/Generator.h"

namespace mlir::bq {

/// The operands are buffers. The weights are packed and flat, and the rest have
/// a dynamic number of rows.
struct Matmul {
  QuantizedType type;
  Precision precision;
  Value weights, input, results;
  /// Null unless the weights are a stack.
  Value experts;
};

/// Emits the host's code, which prepares the input and chooses a kernel.
void emitMatmul(Generator &generator, Emitter &b, const Matmul &matmul);

/// The rows of a matmul's input, in tiles that each have one matrix.
struct TokenTiles {
  /// Sorts the rows by their experts, on the device, if there are any.
  static TokenTiles get(const GpuIsa &isa, const Matmul &matmul, Val rows,
                        int64_t size);

  /// The row in a place of a tile. It is not below `rows` if there is none.
  Val getRow(Val tile, Val place) const;
  Val getMatrix(Val tile) const;

  Val rows, count;
  int64_t size;
  /// For experts: the i32 row of each place, and the matrix of each tile.
  Value places, matrices;
};

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOGPU_MATMUL_H
