//===- ModelConfig.h - What a checkpoint says about its model ---*- C++ -*-===//

#ifndef BQ_LIB_IMPORT_MODEL_MODELCONFIG_H
#define BQ_LIB_IMPORT_MODEL_MODELCONFIG_H

#include "Model/Rope.h"

namespace mlir::bq {
struct Checkpoint;

/// What sets a family of decoders apart.
struct Architecture {
  /// As `model_type` and `general.architecture` spell it.
  StringRef name, ggufName;
  /// LayerNorm, learned positions, one Q/K/V matrix and a feed-forward block
  /// without a gate, in place of RMSNorm, RoPE and a gated one.
  bool isLikeGpt2 = false;
  /// Whether Q, K and V have biases, and Q and K norms.
  bool biasesHeads = false;
  bool normsHeads = false;
  bool hasExperts = false;
  /// Whether GGUF reorders the rows of Q and K, so that pairs are adjacent.
  bool ggufPairsNeighbours = false;
  /// Whether a window needs `use_sliding_window`.
  bool windowIsOptIn = false;
};

enum class Activation : uint8_t { SiLU, ErfGELU, TanhGELU };

struct ModelConfig {
  /// Names the file, and an architecture or option that is not implemented.
  static llvm::Expected<ModelConfig> read(const Checkpoint &checkpoint);
  /// Whether the checkpoint is meant as a model, rather than as mere tensors.
  static bool isIn(const Checkpoint &checkpoint);

  /// The file that this came from.
  std::string path;
  Architecture architecture;
  bool isGguf = false;
  int64_t layers = 0, width = 0, contextLimit = 0;
  int64_t heads = 0, kvHeads = 0, headSize = 0;
  double epsilon = 0;
  Activation activation = Activation::SiLU;
  /// Whether projections must have biases. Any may: quantizers add them.
  bool biasesAttention = false, biasesFeedForward = false;
  Rope rope;
  /// For each layer. A window of zero is none.
  SmallVector<int64_t> windows;
  SmallVector<double> attentionScales;
  int64_t experts = 0, expertsPerToken = 0;
  bool normalizesChosenExperts = false;
  bool mayTieEmbeddings = true;

  /// Token ids, of which -1 is none.
  int64_t begin = -1, padding = -1;
  SmallVector<int64_t> ends;
};

} // namespace mlir::bq

#endif // BQ_LIB_IMPORT_MODEL_MODELCONFIG_H
