//===- Registration.cpp - What BlockQuant adds to MLIR --------------------===//

#include "bq/Compiler/Registration.h"

#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"

using namespace mlir;

void bq::registerDialect(DialectRegistry &registry) {}

void bq::registerAllDialects(DialectRegistry &registry) {
  mlir::registerAllDialects(registry);
  registerAllExtensions(registry);
  registerDialect(registry);
}

void bq::registerPasses() {}
