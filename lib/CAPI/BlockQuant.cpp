//===- BlockQuant.cpp - The C API of the dialect and compiler -------------===//

#include "bq-c/BlockQuant.h"

#include "bq/Compiler/Compiler.h"
#include "bq/Compiler/Registration.h"
#include "bq/Dialect/BQ/IR/BQDialect.h"
#include "bq/Import/Import.h"
#include "mlir/CAPI/Registration.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(BQ, bq, bq::BQDialect)
DEFINE_C_API_PTR_METHODS(BqCompileOptions, bq::CompileOptions)

void bqRegisterAllDialects(MlirDialectRegistry registry) {
  bq::registerAllDialects(*unwrap(registry));
}

void bqRegisterPasses() { bq::registerPasses(); }

BqCompileOptions bqCompileOptionsCreate() {
  return wrap(new bq::CompileOptions);
}

void bqCompileOptionsDestroy(BqCompileOptions options) {
  delete unwrap(options);
}

void bqCompileOptionsSetTarget(BqCompileOptions options, MlirStringRef target) {
  unwrap(options)->target = unwrap(target);
}

void bqCompileOptionsSetActivations(BqCompileOptions options,
                                    MlirStringRef type) {
  unwrap(options)->activations = unwrap(type);
}

void bqCompileOptionsSetPrefix(BqCompileOptions options, MlirStringRef prefix) {
  unwrap(options)->prefix = unwrap(prefix);
}

void bqCompileOptionsSetThreadPool(BqCompileOptions options, bool enable) {
  unwrap(options)->threadPool = enable;
}

MlirLogicalResult bqCompile(MlirModule module, MlirStringRef outputPath,
                            BqCompileOptions options) {
  ModuleOp source = unwrap(module);
  if (failed(verify(source)) || failed(bq::verifyWeightSources(source)))
    return mlirLogicalResultFailure();
  DialectRegistry registry;
  bq::registerAllDialects(registry);
  source.getContext()->appendDialectRegistry(registry);
  return wrap(
      bq::compile(source.clone(), unwrap(outputPath), *unwrap(options)));
}
