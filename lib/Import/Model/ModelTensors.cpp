//===- ModelTensors.cpp - Finds a model's tensors by their role -----------===//

#include "Model/ModelTensors.h"

#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace mlir::bq;

ModelTensors::ModelTensors(MLIRContext *context, const Checkpoint &checkpoint,
                           const ModelConfig &config,
                           const ModuleName &anyInBody)
    : context(context), checkpoint(checkpoint), config(config) {
  // A model that was saved without its head has no prefix.
  if (!config.isGguf && !has(spell(anyInBody) + ".weight"))
    root = config.architecture.isLikeGpt2 ? "transformer." : "model.";
}

std::string ModelTensors::spell(const ModuleName &module, int64_t layer,
                                int64_t expert) const {
  StringRef pattern = config.isGguf                    ? module.gguf
                      : config.architecture.isLikeGpt2 ? module.gpt2
                                                       : module.transformers;
  bool isOutsideRoot = pattern.consume_front("/");
  return (isOutsideRoot ? "" : root) +
         llvm::formatv(/*Validate=*/false, pattern.data(), layer, expert).str();
}

void ModelTensors::fail(const Twine &cause) {
  if (fault.empty())
    fault = toString(makeFileError(config.path, cause));
}

void ModelTensors::fail(const Weight &weight, const Twine &cause) {
  if (fault.empty())
    fault = toString(makeTensorError(weight.file, weight.name, cause));
}

const Weight &ModelTensors::get(const Twine &name, int64_t rows,
                                int64_t columns) {
  const Weight *weight = checkpoint.findWeight(name.str());
  if (weight && (rows == kAnySize || weight->rows == rows) &&
      weight->columns == columns) {
    used.insert(weight);
    return *weight;
  }
  PlainWeight &standIn = standIns.emplace_back();
  standIn.name = name.str();
  if (weight)
    standIn.file = weight->file;
  else if (checkpoint.weights.empty()) // It has only KV scales.
    standIn.file = config.path;
  else
    standIn.file = checkpoint.weights.front()->file;
  standIn.rows =
      rows == kAnySize ? 2 * std::max<int64_t>(config.experts, 1) : rows;
  standIn.columns = columns;
  standIn.format =
      FormatRegistry::getBuiltin(context).getPlain(Float32Type::get(context));
  if (!weight)
    fail(standIn,
         "it is missing, and " + config.architecture.name + " models need it");
  else
    fail(standIn,
         llvm::formatv("it is {0}x{1}, but the model's other sizes make it "
                       "{2}x{3}",
                       weight->rows, weight->columns,
                       rows == kAnySize ? weight->rows : rows, columns));
  return standIn;
}

LogicalResult ModelTensors::finish() {
  // Older versions of transformers saved these, and compute them anew.
  llvm::Regex derived(R"(\.(attn\.(masked_)?bias|rotary_emb\.inv_freq)$)");
  for (const std::unique_ptr<Weight> &weight : checkpoint.weights)
    if (!used.contains(weight.get()) && !derived.match(weight->name))
      fail(*weight, "nothing consumes it: " + config.architecture.name +
                        " models with this config have no such tensor");
  if (fault.empty())
    return success();
  return emitError(UnknownLoc::get(context), fault);
}
