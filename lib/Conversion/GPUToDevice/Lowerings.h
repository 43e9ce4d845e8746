//===- Lowerings.h - The steps of bq-lower-kernels --------------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_GPUTODEVICE_LOWERINGS_H
#define BQ_LIB_CONVERSION_GPUTODEVICE_LOWERINGS_H

#include "bq/Target/GpuTarget.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::bq {

/// Leaves only the arithmetic that the target has instructions for.
LogicalResult expandMath(gpu::GPUModuleOp module, const GpuTarget &target);

/// Replaces the module's contents with a `spirv.module`. `sharedBytes` has the
/// workgroup memory of each kernel, by its name.
LogicalResult convertToSPIRV(gpu::GPUModuleOp module,
                             const llvm::StringMap<int64_t> &sharedBytes);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_GPUTODEVICE_LOWERINGS_H
