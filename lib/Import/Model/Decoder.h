//===- Decoder.h - Composes a decoder from its blocks -----------*- C++ -*-===//

#ifndef BQ_LIB_IMPORT_MODEL_DECODER_H
#define BQ_LIB_IMPORT_MODEL_DECODER_H

#include "Model/ModelConfig.h"
#include "bq/Dialect/BQ/IR/BQTypes.h"
#include "mlir/IR/Builders.h"

namespace mlir::bq {

/// One step of a batch. The cache has a sequence for each layer of each of the
/// model's sequences.
struct DecoderStep {
  TypedValue<CacheType> cache;
  /// `[B]` and `[B, L]`.
  Value sequences, tokens;
  /// How many of each sequence's last tokens get logits.
  Value wanted;

  bool usesKVScales = false;
  bool roundsWithInputScales = false;
};

/// The sequence of the cache that holds a layer of one of the model's.
Value getCacheSequence(ImplicitLocOpBuilder &builder, const ModelConfig &config,
                       Value sequence, Value layer);

/// Appends the tokens, and returns `[B * wanted, vocabulary]` logits. Reports a
/// tensor that is missing, of another shape, or left over.
FailureOr<Value> emitDecoder(ImplicitLocOpBuilder &builder,
                             const Checkpoint &checkpoint,
                             const ModelConfig &config,
                             const DecoderStep &step);

} // namespace mlir::bq

#endif // BQ_LIB_IMPORT_MODEL_DECODER_H
