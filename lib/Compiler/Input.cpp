//===- Input.cpp - What the compiler's tools read -------------------------===//

#include "bq/Compiler/Input.h"

#include "bq/Compiler/Diagnostics.h"
#include "bq/Import/ImportFlags.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::bq;

static LogicalResult verifyNoSelection(MLIRContext *context, StringRef path,
                                       const ImportFlags &flags) {
  const llvm::cl::Option *selectors[] = {&flags.tensors, &flags.layers};
  for (const llvm::cl::Option *flag : selectors)
    if (flag->getNumOccurrences() > 0)
      return refuse(context)
             << "--" << flag->ArgStr << " applies to checkpoints, and '" << path
             << "' is not one";
  return success();
}

LogicalResult bq::verifyNoImportFlags(MLIRContext *context, StringRef path,
                                      const ImportFlags &flags) {
  if (flags.activations.getNumOccurrences() > 0)
    return refuse(context) << "--activations cannot change '" << path
                           << "', which is already compiled";
  return verifyNoSelection(context, path, flags);
}

OwningOpRef<ModuleOp> bq::parseInput(MLIRContext *context, StringRef path) {
  auto buffer = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!buffer) {
    refuse(context) << "cannot read '" << path
                    << "': " << buffer.getError().message();
    return nullptr;
  }
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(*buffer), SMLoc());
  return parseSourceFile<ModuleOp>(sources, context);
}

OwningOpRef<ModuleOp> bq::readInput(MLIRContext *context, StringRef path,
                                    const ImportFlags &flags) {
  if (isCheckpoint(path))
    return importKernels(context, path, flags.getOptions());
  OwningOpRef<ModuleOp> module = parseInput(context, path);
  if (!module || failed(verifyNoSelection(context, path, flags)) ||
      failed(verifyWeightSources(*module)))
    return nullptr;
  return module;
}
