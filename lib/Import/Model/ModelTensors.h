//===- ModelTensors.h - Finds a model's tensors by their role ---*- C++ -*-===//

#ifndef BQ_LIB_IMPORT_MODEL_MODELTENSORS_H
#define BQ_LIB_IMPORT_MODEL_MODELTENSORS_H

#include "Model/ModelConfig.h"
#include "bq/Import/Checkpoint.h"
#include "llvm/ADT/SmallPtrSet.h"

#include <deque>

namespace mlir::bq {

/// A module of a model, as each kind of checkpoint spells it. The name of a
/// layer's module has the number of the layer for `{0}`, and of an expert for
/// `{1}`.
struct ModuleName {
  StringRef gguf, transformers, gpt2;
};

/// Keeps the first fault that it meets, and gives stand-ins of the right shape,
/// so that a model's composition needs no check after each tensor.
class ModelTensors {
public:
  ModelTensors(MLIRContext *context, const Checkpoint &checkpoint,
               const ModelConfig &config, const ModuleName &anyInBody);

  std::string spell(const ModuleName &module, int64_t layer = 0,
                    int64_t expert = 0) const;
  bool has(const Twine &name) const {
    return checkpoint.findWeight(name.str());
  }

  static constexpr int64_t kAnySize = 0;
  const Weight &get(const Twine &name, int64_t rows, int64_t columns);
  void fail(const Twine &cause);
  void fail(const Weight &weight, const Twine &cause);

  bool isSound() const { return fault.empty(); }
  /// Reports the first fault, or else a tensor that the model did not get.
  LogicalResult finish();

private:
  MLIRContext *context;
  const Checkpoint &checkpoint;
  const ModelConfig &config;
  /// What starts the names in the body of the model.
  std::string root;
  llvm::SmallPtrSet<const Weight *, 32> used;
  std::deque<PlainWeight> standIns;
  std::string fault;
};

} // namespace mlir::bq

#endif // BQ_LIB_IMPORT_MODEL_MODELTENSORS_H
