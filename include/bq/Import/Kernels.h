//===- Kernels.h - The functions that expose one weight ---------*- C++ -*-===//

#ifndef BQ_IMPORT_KERNELS_H
#define BQ_IMPORT_KERNELS_H

#include "bq/Dialect/BQ/IR/BQTypes.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::bq {
class Weight;
struct KVScales;

/// What a `bq.weight` states.
struct WeightSource {
  StringRef name;
  StringRef file;
  uint64_t offset;
  QuantizedType type;
};

/// Appends `@function() -> tensor<NxKxf32>`.
void addDequantizeKernel(ModuleOp module, const Twine &function,
                         const WeightSource &weight);
void addDequantizeKernel(ModuleOp module, const Twine &function,
                         const Weight &weight);

/// Appends `@function(tensor<?xKxf32>) -> tensor<?xNxf32>`.
void addMatmulKernel(ModuleOp module, const Twine &function,
                     const WeightSource &weight);
LogicalResult addMatmulKernel(ModuleOp module, const Twine &function,
                              const Weight &weight, bool roundInput);

/// Appends `@function() -> (keys, values)`.
void addKVScalesKernel(ModuleOp module, const Twine &function,
                       const KVScales &scales);

/// Runs `--bq-round-activations=TYPE`.
LogicalResult roundActivations(ModuleOp module, StringRef type);

} // namespace mlir::bq

#endif // BQ_IMPORT_KERNELS_H
