//===- GpuTarget.h - The GPU that code is generated for ---------*- C++ -*-===//

#ifndef BQ_TARGET_GPUTARGET_H
#define BQ_TARGET_GPUTARGET_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace mlir::bq {

struct GpuTarget {
  enum class Api : uint8_t { Cuda, Rocm, Vulkan };

  /// Whether `name` asks for a GPU, even one that `get` does not know.
  static bool isGpuName(llvm::StringRef name);
  static llvm::Expected<GpuTarget> get(llvm::StringRef name);

  llvm::StringRef name;
  Api api = Api::Vulkan;
  /// What LLVM calls it. Vulkan's code does not go through LLVM.
  llvm::StringRef triple, chip, features;
  /// NVIDIA's compute capability, such as 89, or zero.
  int64_t capability = 0;
  /// For Vulkan, these are the least that a device must have.
  int64_t subgroupSize = 0;
  int64_t sharedBytes = 0;
  /// Of a typical card. Work is split by this number and not by the device's
  /// own, so that the order of a sum depends only on the target.
  int64_t multiprocessors = 0;
};

} // namespace mlir::bq

#endif // BQ_TARGET_GPUTARGET_H
