//===- Input.cpp - What the compiler's tools read -------------------------===//

#include "bq/Compiler/Input.h"

#include "bq/Compiler/Diagnostics.h"
#include "bq/Import/ImportFlags.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::bq;

LogicalResult bq::verifyNoImportFlags(MLIRContext *context, StringRef path,
                                      const ImportFlags &flags) {
  std::array<const llvm::cl::Option *, 2> options{&flags.tensors,
                                                  &flags.activations};
  for (const llvm::cl::Option *option : options)
    if (option->getNumOccurrences() > 0)
      return refuse(context)
             << "--" << option->ArgStr << " applies to checkpoints, and '"
             << path << "' is not one";
  return success();
}

static OwningOpRef<ModuleOp> parse(MLIRContext *context, StringRef path) {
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
  OwningOpRef<ModuleOp> module = parse(context, path);
  if (!module || failed(verifyNoImportFlags(context, path, flags)) ||
      failed(verifyWeightSources(*module)))
    return nullptr;
  return module;
}
