//===- KVScales.h - Finds the scales of KV caches ---------------*- C++ -*-===//

#ifndef BQ_LIB_IMPORT_KVSCALES_H
#define BQ_LIB_IMPORT_KVSCALES_H

#include "Conventions.h"
#include "Spellings.h"
#include "bq/Import/Checkpoint.h"

namespace mlir::bq {

/// Checks the scales that are there, and that no layer lacks them.
llvm::Expected<std::vector<KVScales>>
findKVScales(const Modules &modules, const Quantization &quantization);

} // namespace mlir::bq

#endif // BQ_LIB_IMPORT_KVSCALES_H
