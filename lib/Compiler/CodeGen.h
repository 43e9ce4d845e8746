//===- CodeGen.h - From the LLVM dialect to machine code --------*- C++ -*-===//

#ifndef BQ_LIB_COMPILER_CODEGEN_H
#define BQ_LIB_COMPILER_CODEGEN_H

#include "bq/Compiler/Compiler.h"

namespace mlir::bq {
struct CpuTarget;
struct LibraryInterface;

/// A build has the runtime only for architectures whose C library it found.
llvm::Error verifyRuntimeExists(const CpuTarget &target);

/// Returns the object file or text of a whole library, runtime included. Each
/// module was lowered for the CPU of the same index.
FailureOr<std::string> generateCode(ArrayRef<ModuleOp> modules,
                                    const LibraryInterface &interface,
                                    ArrayRef<CpuTarget> cpus, OutputKind kind);

} // namespace mlir::bq

#endif // BQ_LIB_COMPILER_CODEGEN_H
