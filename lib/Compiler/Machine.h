//===- Machine.h - LLVM's steps, for the host and for a GPU -----*- C++ -*-===//

#ifndef BQ_LIB_COMPILER_MACHINE_H
#define BQ_LIB_COMPILER_MACHINE_H

#include "bq/Compiler/Compiler.h"

namespace llvm {
class Constant;
class GlobalVariable;
class LLVMContext;
class Module;
class TargetMachine;
} // namespace llvm

namespace mlir::bq {

llvm::Expected<std::unique_ptr<llvm::TargetMachine>>
createMachine(StringRef triple, StringRef cpu, StringRef features = "");

/// Returns null after reporting an error.
std::unique_ptr<llvm::Module> translate(Operation *module, StringRef name,
                                        const llvm::TargetMachine &machine,
                                        llvm::LLVMContext &llvmContext);
void optimize(llvm::Module &module, llvm::TargetMachine &machine);

/// Adds a part of the runtime.
llvm::Error linkBitcode(llvm::Module &module, ArrayRef<uint8_t> bitcode);
/// Adds a constant structure for the runtime to read.
llvm::GlobalVariable *addTable(llvm::Module &module,
                               ArrayRef<llvm::Constant *> fields);

/// Returns an object file, or text.
llvm::Expected<std::string>
emitCode(llvm::Module &module, llvm::TargetMachine &machine, OutputKind kind);

} // namespace mlir::bq

#endif // BQ_LIB_COMPILER_MACHINE_H
