//===- BlockQuant.h - The C API of the dialect and compiler -------*- C -*-===//
//
// libBQCAPI.so has these functions and MLIR's own core C API, so a program
// needs no other library. Failures are diagnostics on the module's context.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_C_BLOCKQUANT_H
#define BQ_C_BLOCKQUANT_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(BQ, bq);

/// Adds the bq dialect, and every upstream dialect and extension.
MLIR_CAPI_EXPORTED void bqRegisterAllDialects(MlirDialectRegistry registry);

/// Makes the bq passes and `bq-to-llvm` known to `mlirParsePassPipeline`.
MLIR_CAPI_EXPORTED void bqRegisterPasses(void);

/// Each setting is the flag of `bq-compile`, and has the same default.
typedef struct BqCompileOptions {
  void *ptr;
} BqCompileOptions;

MLIR_CAPI_EXPORTED BqCompileOptions bqCompileOptionsCreate(void);
MLIR_CAPI_EXPORTED void bqCompileOptionsDestroy(BqCompileOptions options);
MLIR_CAPI_EXPORTED void bqCompileOptionsSetTarget(BqCompileOptions options,
                                                  MlirStringRef target);
MLIR_CAPI_EXPORTED void bqCompileOptionsSetActivations(BqCompileOptions options,
                                                       MlirStringRef type);
MLIR_CAPI_EXPORTED void bqCompileOptionsSetPrefix(BqCompileOptions options,
                                                  MlirStringRef prefix);
MLIR_CAPI_EXPORTED void bqCompileOptionsSetThreadPool(BqCompileOptions options,
                                                      bool enable);

/// Writes a `.so`, `.o` or `.a`, and its header and weights beside it. The
/// module is left as it was.
MLIR_CAPI_EXPORTED MlirLogicalResult bqCompile(MlirModule module,
                                               MlirStringRef outputPath,
                                               BqCompileOptions options);

#ifdef __cplusplus
}
#endif

#endif // BQ_C_BLOCKQUANT_H
