//===- Initializer.h - Packs a module's weights into a file -----*- C++ -*-===//

#ifndef BQ_LIB_COMPILER_INITIALIZER_H
#define BQ_LIB_COMPILER_INITIALIZER_H

#include "bq/Runtime/WeightsFile.h"
#include "mlir/IR/BuiltinOps.h"

#include <array>

namespace mlir::bq {

/// The part of a hoisted module that runs at compile time.
class Initializer {
public:
  /// Moves the work of `@bq.initialize` out of `module`. What stays is an empty
  /// function that states the arena's size.
  explicit Initializer(ModuleOp module);

  /// Zero if the module has no weights.
  uint64_t getArenaBytes() const { return arenaBytes; }
  uint64_t getFileBytes() const { return BQRT_ARENA_OFFSET + arenaBytes; }

  /// Compiles the initializer for this machine and fills the zeroed `file`,
  /// whose identity it returns.
  FailureOr<std::array<uint64_t, 2>>
  run(MutableArrayRef<uint8_t> file, bool reference,
      function_ref<void(double)> showShare) &&;

private:
  OwningOpRef<ModuleOp> code;
  uint64_t arenaBytes = 0;
};

} // namespace mlir::bq

#endif // BQ_LIB_COMPILER_INITIALIZER_H
