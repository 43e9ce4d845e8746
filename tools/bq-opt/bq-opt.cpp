//===- bq-opt.cpp - mlir-opt with the bq dialect --------------------------===//

#include "bq/Compiler/Registration.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::registerAllPasses();
  mlir::bq::registerPasses();
  mlir::DialectRegistry registry;
  mlir::bq::registerAllDialects(registry);
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "BlockQuant optimizer driver\n", registry));
}
