//===- DeviceModule.h - What the GPU lowerings leave behind -----*- C++ -*-===//

#ifndef BQ_CONVERSION_DEVICEMODULE_H
#define BQ_CONVERSION_DEVICEMODULE_H

#include "llvm/ADT/StringRef.h"

namespace mlir::bq {

/// The `gpu.module` that holds every kernel.
inline constexpr llvm::StringLiteral kDeviceModuleName = "bq.device";

/// On a launch or a kernel: how many of its workgroups a multiprocessor must
/// have the registers for.
inline constexpr llvm::StringLiteral kOccupancyAttrName = "bq.occupancy";

/// On the device's module: the names of its kernels, in the order in which the
/// host numbers them.
inline constexpr llvm::StringLiteral kKernelsAttrName = "bq.kernels";

/// On the host's module: an offset in the weight arena and a size, for each
/// buffer that stays on the device. A global's offset is -1.
inline constexpr llvm::StringLiteral kResidentsAttrName = "bq.residents";

/// On an argument of an entry that stands for a result.
inline constexpr llvm::StringLiteral kResultAttrName = "bq.result";

/// The address spaces of pointers in a kernel, as NVPTX and AMDGPU number them.
inline constexpr unsigned kGlobalAddressSpace = 1, kSharedAddressSpace = 3;

} // namespace mlir::bq

#endif // BQ_CONVERSION_DEVICEMODULE_H
