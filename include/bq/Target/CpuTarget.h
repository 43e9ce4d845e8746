//===- CpuTarget.h - The CPU that code is generated for ---------*- C++ -*-===//

#ifndef BQ_TARGET_CPUTARGET_H
#define BQ_TARGET_CPUTARGET_H

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"

#include <string>

namespace mlir::bq {

struct CpuTarget {
  /// Resolves `host`, `aarch64`, an LLVM CPU name such as `znver4`, or
  /// `generic`, which is the baseline of this machine's architecture.
  static llvm::Expected<CpuTarget> get(llvm::StringRef name);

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
};

} // namespace mlir::bq

#endif // BQ_TARGET_CPUTARGET_H
