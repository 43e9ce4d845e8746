//===- Passes.h - Lowerings out of the bq dialect ---------------*- C++ -*-===//

#ifndef BQ_CONVERSION_PASSES_H
#define BQ_CONVERSION_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::bq {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "bq/Conversion/Passes.h.inc"

} // namespace mlir::bq

#endif // BQ_CONVERSION_PASSES_H
