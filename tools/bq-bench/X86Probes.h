//===- X86Probes.h - Loops that saturate one part of a core -----*- C++ -*-===//

#ifndef BQ_TOOLS_BQ_BENCH_X86PROBES_H
#define BQ_TOOLS_BQ_BENCH_X86PROBES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::bq::bench {

/// Multiplies and accumulates in registers, with no loads and no stalls.
struct PeakLoop {
  /// The CPU feature that it needs, in LLVM's spelling.
  llvm::StringRef feature;
  /// The size of an operand: 1 for int8, 2 for bf16 and 4 for f32.
  int operandBytes;
  int vectorBytes;
  void (*run)();

  /// The number of operations in one `run`.
  double getOperations() const;
};

llvm::ArrayRef<PeakLoop> getPeakLoops();

/// Loads every byte, from `streams` equal parts in step. Unless it is zero,
/// `prefetchBytes` is how far ahead of each stream to prefetch.
void readMemory(const char *data, size_t bytes, size_t streams,
                size_t prefetchBytes);

} // namespace mlir::bq::bench

#endif // BQ_TOOLS_BQ_BENCH_X86PROBES_H
