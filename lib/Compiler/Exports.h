//===- Exports.h - A library's C functions and tables -----------*- C++ -*-===//

#ifndef BQ_LIB_COMPILER_EXPORTS_H
#define BQ_LIB_COMPILER_EXPORTS_H

#include "llvm/Support/Error.h"

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::bq {
struct LibraryInterface;

/// Gives each lowered entry and shape function a caller of type `BQRTBody`.
/// These become the module's only external definitions.
void addBodies(llvm::Module &module, const LibraryInterface &interface);

/// Adds what the header declares and the `BQRTLibrary`, to a module that holds
/// its bodies and its runtime. Everything else becomes internal.
llvm::Error addExports(llvm::Module &module, const LibraryInterface &interface);

} // namespace mlir::bq

#endif // BQ_LIB_COMPILER_EXPORTS_H
