//===- Checkpoint.h - The weights and KV scales of a model ------*- C++ -*-===//

#ifndef BQ_IMPORT_CHECKPOINT_H
#define BQ_IMPORT_CHECKPOINT_H

#include "bq/Checkpoint/Gguf.h"
#include "bq/Checkpoint/Safetensors.h"
#include "bq/Import/Weight.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::bq {
struct ImportOptions;

/// The static scales of one attention module's cache.
struct KVScales {
  /// Returns the results of a `bq.kv_scales`.
  ValueRange emit(ImplicitLocOpBuilder &builder) const;

  std::string module;
  /// A joint scale is both. Null stands for a scale of 1.
  const SafeTensor *keys = nullptr;
  const SafeTensor *values = nullptr;
};

/// What a checkpoint holds, whatever its container and convention.
struct Checkpoint {
  /// Checks that all the tensors fit together, and then keeps the ones that
  /// `options` selects. Emits one error on failure.
  static FailureOr<Checkpoint> open(MLIRContext *context, StringRef path,
                                    const ImportOptions &options);

  /// Drops the buffers, and verifies the other weights.
  LogicalResult prepareToEmit(MLIRContext *context);

  /// These return null if the name is not there, or was not selected.
  const Weight *findWeight(StringRef name) const {
    return weightsByName.lookup(name);
  }
  const KVScales *findKVScales(StringRef module) const;

  /// The NAME in the functions of a weight or an attention module. It does not
  /// depend on the selection.
  StringRef getIdentifier(StringRef name) const { return identifiers.at(name); }

  /// The file with the metadata, or null if this is not GGUF.
  const GgufFile *getGguf() const {
    return shards.empty() ? nullptr : &shards.front();
  }
  /// The path of a file beside the safetensors files.
  std::string getSibling(StringRef name) const;

  /// The container, and the convention if there is one.
  std::string kind;
  /// The type that the checkpoint declares for its KV cache, or nothing.
  std::string cacheType;
  std::vector<std::unique_ptr<Weight>> weights;
  std::vector<KVScales> kvScales;

private:
  void assignIdentifiers();
  llvm::Error select(StringRef path, const ImportOptions &options);

  std::vector<GgufFile> shards;
  SafetensorsModel model;
  llvm::StringMap<std::string> identifiers;
  llvm::StringMap<const Weight *> weightsByName;
};

} // namespace mlir::bq

#endif // BQ_IMPORT_CHECKPOINT_H
