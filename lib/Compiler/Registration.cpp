//===- Registration.cpp - What BlockQuant adds to MLIR --------------------===//

#include "bq/Compiler/Registration.h"

#include "bq/Compiler/Passes.h"
#include "bq/Conversion/Passes.h"
#include "bq/Dialect/BQ/IR/BQDialect.h"
#include "bq/Transforms/Passes.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"

using namespace mlir;

void bq::registerDialect(DialectRegistry &registry) {
  registry.insert<BQDialect>();
}

void bq::registerAllDialects(DialectRegistry &registry) {
  mlir::registerAllDialects(registry);
  registerAllExtensions(registry);
  registerDialect(registry);
}

void bq::registerPasses() {
  registerBQTransformsPasses();
  registerBQConversionPasses();
  registerBQCompilerPasses();
  registerPipelines();
}
