//===- Levels.h - One library for several CPUs ------------------*- C++ -*-===//

#ifndef BQ_LIB_COMPILER_LEVELS_H
#define BQ_LIB_COMPILER_LEVELS_H

#include "llvm/ADT/ArrayRef.h"

#include <memory>
#include <string>

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::bq {

struct CompiledLevel {
  /// Its only external definitions are functions of type `BQRTBody`.
  std::unique_ptr<llvm::Module> code;
  std::string features;
};

/// Returns a module with the same bodies as each level. They call those of the
/// last level that the CPU can run.
std::unique_ptr<llvm::Module>
joinLevels(llvm::MutableArrayRef<CompiledLevel> levels);

} // namespace mlir::bq

#endif // BQ_LIB_COMPILER_LEVELS_H
