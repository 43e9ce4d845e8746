//===- Fuzzing.h - What the fuzzers share -----------------------*- C++ -*-===//

#ifndef BQ_TEST_FUZZ_FUZZING_H
#define BQ_TEST_FUZZ_FUZZING_H

#include "bq/Dialect/BQ/IR/BQDialect.h"
#include "bq/Import/Import.h"
#include "mlir/IR/Verifier.h"

#include <fstream>

namespace mlir::bq {

inline void require(bool condition) {
  if (!condition)
    std::abort();
}

/// A fuzzer runs in a folder of its own.
inline void writeFile(const char *path, StringRef contents) {
  std::ofstream(path, std::ios::binary) << contents.str();
}

/// A context is slow to make, but never frees what it has interned.
inline MLIRContext *getFuzzingContext() {
  static std::unique_ptr<MLIRContext> context;
  static unsigned uses = 0;
  if (uses++ % 1000 == 0) {
    context = std::make_unique<MLIRContext>(MLIRContext::Threading::DISABLED);
    context->loadDialect<BQDialect>();
    context->getDiagEngine().registerHandler([](Diagnostic &) {});
  }
  return context.get();
}

/// Each way to import either gives valid IR or says why not.
inline void importEachWay(StringRef path) {
  MLIRContext *context = getFuzzingContext();
  if (failed(describeCheckpoint(context, path, {})))
    return;
  for (auto build : {importKernels, importModel}) {
    bool wasExplained = false;
    ScopedDiagnosticHandler handler(context,
                                    [&](Diagnostic &) { wasExplained = true; });
    OwningOpRef<ModuleOp> module = build(context, path, {});
    require(module ? succeeded(verify(*module)) : wasExplained);
  }
}

} // namespace mlir::bq

#endif // BQ_TEST_FUZZ_FUZZING_H
