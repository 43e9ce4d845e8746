//===- DeviceCode.h - From lowered kernels to a GPU's code ------*- C++ -*-===//

#ifndef BQ_LIB_COMPILER_DEVICECODE_H
#define BQ_LIB_COMPILER_DEVICECODE_H

#include "bq/Compiler/Compiler.h"
#include "bq/Target/GpuTarget.h"

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::bq {

class DeviceCode {
public:
  /// Takes the kernels out of `module`, after `buildKernelPipeline`. Unless the
  /// `kind` is binary, this makes only `getListing`.
  static FailureOr<DeviceCode> compile(ModuleOp module, const GpuTarget &target,
                                       OutputKind kind);

  const GpuTarget &getTarget() const { return target; }

  /// All kernels as one LLVM module, assembly file or SPIR-V binary.
  const std::string &getListing() const { return images.front(); }

  /// Links the runtime for the target into a library's host code, and defines
  /// the program that it runs.
  llvm::Error embed(llvm::Module &host) const;

private:
  GpuTarget target;
  std::vector<std::string> kernels;
  /// One for each kernel, or one for all.
  std::vector<std::string> images;
  std::vector<int64_t> residents;
};

} // namespace mlir::bq

#endif // BQ_LIB_COMPILER_DEVICECODE_H
