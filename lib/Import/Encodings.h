//===- Encodings.h - Gives weights other formats ----------------*- C++ -*-===//

#ifndef BQ_LIB_IMPORT_ENCODINGS_H
#define BQ_LIB_IMPORT_ENCODINGS_H

#include "bq/Import/Checkpoint.h"

namespace mlir::bq {

/// Does what `--transpose-conv1d`, `--replace` and `--quantize` say, or emits
/// one error.
LogicalResult applyEncodings(MLIRContext *context, const ImportOptions &options,
                             Checkpoint &checkpoint);

} // namespace mlir::bq

#endif // BQ_LIB_IMPORT_ENCODINGS_H
