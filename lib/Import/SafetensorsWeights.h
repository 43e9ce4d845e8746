//===- SafetensorsWeights.h - Sorts tensors into weights --------*- C++ -*-===//

#ifndef BQ_LIB_IMPORT_SAFETENSORSWEIGHTS_H
#define BQ_LIB_IMPORT_SAFETENSORSWEIGHTS_H

#include "bq/Import/Checkpoint.h"

namespace mlir::bq {
class FormatRegistry;

/// Fills in what `checkpoint` holds, by the config beside `model`.
llvm::Error addSafetensorsWeights(MLIRContext *context,
                                  const SafetensorsModel &model,
                                  const FormatRegistry &formats,
                                  Checkpoint &checkpoint);

} // namespace mlir::bq

#endif // BQ_LIB_IMPORT_SAFETENSORSWEIGHTS_H
