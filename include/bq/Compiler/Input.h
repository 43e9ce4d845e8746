//===- Input.h - What the compiler's tools read -----------------*- C++ -*-===//

#ifndef BQ_COMPILER_INPUT_H
#define BQ_COMPILER_INPUT_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::bq {
struct ImportFlags;

/// Imports the model or its kernels, as the flags say. If they do not, a
/// checkpoint that describes a model gives that, unless `prefersKernels`.
OwningOpRef<ModuleOp> importCheckpoint(MLIRContext *context, StringRef path,
                                       const ImportFlags &flags,
                                       bool prefersKernels = false);

/// Imports a checkpoint, or parses IR and checks the files that it refers to.
/// Emits an error and returns null on failure.
OwningOpRef<ModuleOp> readInput(MLIRContext *context, StringRef path,
                                const ImportFlags &flags,
                                bool prefersKernels = false);

/// The files that reading `path` reads, which no output may replace.
std::vector<std::string> listInputFiles(StringRef path,
                                        const ImportFlags &flags);

/// Refuses the flags that a compiled library cannot obey.
LogicalResult verifyNoImportFlags(MLIRContext *context, StringRef path,
                                  const ImportFlags &flags);

} // namespace mlir::bq

#endif // BQ_COMPILER_INPUT_H
