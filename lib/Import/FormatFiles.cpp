//===- FormatFiles.cpp - Loads users' format declarations -----------------===//

#include "bq/Dialect/BQ/IR/BQDialect.h"
#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "bq/Import/Import.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Support/FileUtilities.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::bq;

static LogicalResult addFile(MLIRContext *context, StringRef path,
                             FormatRegistry &registry) {
  std::string error;
  std::unique_ptr<llvm::MemoryBuffer> buffer = openInputFile(path, &error);
  if (!buffer)
    return emitError(UnknownLoc::get(context), error);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(buffer), SMLoc());
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, context);
  return module ? registry.add(*module) : failure();
}

FailureOr<FormatRegistry> bq::loadFormats(MLIRContext *context,
                                          ArrayRef<std::string> files) {
  context->loadDialect<BQDialect>();
  FormatRegistry registry = FormatRegistry::getBuiltin(context);
  for (const std::string &path : files)
    if (failed(addFile(context, path, registry)))
      return failure();
  return registry;
}
