//===- Transfers.h - Kernels that decode, encode and pack -------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOGPU_TRANSFERS_H
#define BQ_LIB_CONVERSION_BQTOGPU_TRANSFERS_H

#include "BQToGPU/Generator.h"
#include "bq/Dialect/BQ/IR/Transcoding.h"

namespace mlir::bq {

// Bytes are flat buffers. Each of these launches one kernel.

/// Decodes the rows of packed weights that `indices` names, or all if that is
/// null. An index out of range reads row zero.
void emitDecodeRows(Generator &generator, Emitter &b, QuantizedType type,
                    Value weights, Value indices, Value values);
void emitPack(Generator &generator, Emitter &b, QuantizedType type, Value rows,
              Value packed);
/// `source` is a matrix of f32s, or bytes.
void emitTranscode(Generator &generator, Emitter &b, QuantizedType type,
                   const Transcoding &transcoding, Value source, Value target);

/// Writes a row's part of a header or a step. `getSource` evaluates a slot's
/// source at a column of the step.
void storeSlots(const PackedLayout &layout, bool inHeader, Bytes place, Val row,
                function_ref<Val(const Slot &, int64_t)> getSource);
/// `transcodeWords`, with the target's own conversions.
Registers transcodeOnGpu(const GpuIsa &isa, const Transcoding &transcoding,
                         ArrayRef<Val> source);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOGPU_TRANSFERS_H
