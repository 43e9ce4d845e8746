//===- CpuTarget.h - The CPU that code is generated for ---------*- C++ -*-===//

#ifndef BQ_TARGET_CPUTARGET_H
#define BQ_TARGET_CPUTARGET_H

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <string>

namespace mlir::bq {
class VectorIsa;

struct CpuTarget {
  using IsaFactory = std::unique_ptr<VectorIsa> (*)(const CpuTarget &);

  /// Makes `name` a target, with the extensions of the built-in target `cpu`
  /// and kernels that use `createIsa`. Call it before anything compiles.
  static void add(llvm::StringRef name, llvm::StringRef cpu,
                  IsaFactory createIsa);

  /// Resolves `host`, `aarch64`, an LLVM CPU name such as `znver4`, or
  /// `generic`, which is the baseline of this machine's architecture.
  static llvm::Expected<CpuTarget> get(llvm::StringRef name);

  /// Resolves the comma-separated levels of one library, oldest first.
  static llvm::Expected<llvm::SmallVector<CpuTarget, 1>>
  getLevels(llvm::StringRef names);

  bool has(llvm::StringRef feature) const {
    return llvm::is_contained(features, feature);
  }

  /// The features as LLVM and the runtime read them, such as "+avx,+avx2".
  std::string getFeatureString() const;

  std::string triple;
  /// The CPU that has only the architecture's baseline.
  std::string baselineCpu;
  /// The CPU that LLVM schedules for. It enables no instructions.
  std::string tuneCpu;
  /// The extensions that code may use beyond the architecture's baseline, in
  /// LLVM's spelling. The runtime can check for each of them.
  llvm::SmallVector<llvm::StringRef> features;
  /// What `get` was given.
  std::string name = {};
  /// Null for a built-in target.
  IsaFactory createIsa = nullptr;
};

} // namespace mlir::bq

#endif // BQ_TARGET_CPUTARGET_H
