//===- ImportKernels.cpp - Imports the weights of a checkpoint ------------===//

#include "bq/Checkpoint/FileKind.h"
#include "bq/Checkpoint/Gguf.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "bq/Import/Import.h"
#include "bq/Import/Kernels.h"
#include "bq/Transforms/Passes.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace mlir::bq;
using llvm::Error;
using llvm::Expected;

namespace {

struct Weight {
  const GgufFile *file;
  const GgufTensor *tensor;
  /// Null if no declaration has the tensor's type.
  const NamedFormat *format;
  /// The NAME in the names of its functions.
  std::string identifier;
};

} // namespace

/// Makes each character outside `[A-Za-z0-9]` an underscore.
static std::string toIdentifier(StringRef name) {
  std::string identifier;
  for (char byte : name) {
    bool continuesCharacter = (byte & 0xC0) == 0x80;
    if (!continuesCharacter)
      identifier += llvm::isAlnum(byte) ? byte : '_';
  }
  return identifier;
}

/// The first weight to want an identifier keeps it. Later ones add `_2`, `_3`
/// and so on, skipping what any other weight is called.
static void separateCollisions(MutableArrayRef<Weight> weights) {
  llvm::StringMap<uint64_t> lastSuffix;
  SmallVector<Weight *> collided;
  for (Weight &weight : weights)
    if (!lastSuffix.try_emplace(weight.identifier, 1).second)
      collided.push_back(&weight);
  for (Weight *weight : collided) {
    std::string stem = weight->identifier;
    do
      weight->identifier = stem + "_" + llvm::utostr(++lastSuffix[stem]);
    while (!lastSuffix.try_emplace(weight->identifier, 1).second);
  }
}

/// Lists every tensor, selected or not, so that neither the name of a function
/// nor the discovery of a damaged file depends on the selection.
static Expected<std::vector<Weight>>
listWeights(ArrayRef<GgufFile> shards, const FormatRegistry &formats) {
  std::vector<Weight> weights;
  for (const GgufFile &file : shards) {
    for (const GgufTensor &tensor : file.getTensors()) {
      const NamedFormat *named = formats.findGgufType(tensor.type);
      if (named)
        if (Error error = file.checkBlocks(tensor, named->format.getElements(),
                                           named->format.getBytes()))
          return error;
      weights.push_back({&file, &tensor, named, toIdentifier(tensor.name)});
    }
  }
  if (weights.empty())
    return shards.front().error("the file holds no tensors");
  separateCollisions(weights);
  return weights;
}

static Error selectWeights(std::vector<Weight> &weights, StringRef pattern) {
  if (pattern.empty())
    return Error::success();
  Weight first = weights.front();
  llvm::Regex regex(pattern);
  if (std::string cause; !regex.isValid(cause))
    return first.file->error("--tensors='" + pattern +
                             "' is not a regular expression: " + cause);
  llvm::erase_if(weights, [&](const Weight &weight) {
    return !regex.match(weight.tensor->name);
  });
  if (weights.empty())
    return first.file->error("--tensors='" + pattern +
                             "' matches no tensor; the first is called " +
                             quoteName(first.tensor->name));
  return Error::success();
}

static LogicalResult report(MLIRContext *context, Error error) {
  if (!error)
    return success();
  return emitError(UnknownLoc::get(context), toString(std::move(error)));
}

/// Reports why a weight has no type, and then returns null.
static QuantizedType getType(MLIRContext *context, const Weight &weight) {
  const GgufTensor &tensor = *weight.tensor;
  auto emitCause = [&] {
    return emitError(UnknownLoc::get(context),
                     toString(weight.file->error(tensor, "")));
  };
  if (!weight.format) {
    emitCause()
        << "unknown tensor type " << tensor.type
        << "; declare it with --formats, or leave it out with --tensors";
    return {};
  }
  return QuantizedType::getChecked(emitCause, context, tensor.rows,
                                   tensor.columns, weight.format->format,
                                   /*packed=*/false);
}

using Visitor = function_ref<void(const WeightSource &, StringRef identifier)>;

static LogicalResult visitWeight(MLIRContext *context, const Weight &weight,
                                 Visitor visit) {
  QuantizedType type = getType(context, weight);
  if (!type)
    return failure();

  // Symbolic links stay, since a download cache names its files by them.
  SmallString<128> path = weight.file->getPath();
  if (std::error_code error = llvm::sys::fs::make_absolute(path))
    return report(context, weight.file->error(error.message()));
  llvm::sys::path::remove_dots(path);

  visit({weight.tensor->name, path, weight.tensor->offset, type},
        weight.identifier);
  return success();
}

static LogicalResult visitWeights(MLIRContext *context, StringRef path,
                                  const ImportOptions &options, Visitor visit) {
  FailureOr<FormatRegistry> formats = loadFormats(context, options.formatFiles);
  std::vector<GgufFile> shards;
  std::vector<Weight> weights;
  if (failed(formats) ||
      failed(report(context, openGgufShards(path).moveInto(shards))) ||
      failed(
          report(context, listWeights(shards, *formats).moveInto(weights))) ||
      failed(report(context, selectWeights(weights, options.tensors))))
    return failure();
  return success(llvm::all_of(weights, [&](const Weight &weight) {
    return succeeded(visitWeight(context, weight, visit));
  }));
}

OwningOpRef<ModuleOp> bq::importKernels(MLIRContext *context, StringRef path,
                                        const ImportOptions &options) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(context));
  auto addKernels = [&](const WeightSource &source, StringRef identifier) {
    addDequantizeKernel(*module, "dequantize_" + identifier, source);
    addMatmulKernel(*module, "matmul_" + identifier, source);
  };
  if (failed(visitWeights(context, path, options, addKernels)) ||
      failed(roundActivations(*module, options.activations)))
    return nullptr;
  return module;
}

LogicalResult bq::bindWeights(ModuleOp module, StringRef path,
                              const ImportOptions &options,
                              const BindWeightsPassOptions &binding) {
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  auto list = [&](const WeightSource &source, StringRef) {
    WeightOp::create(builder, module.getLoc(), source.type, source.name,
                     source.file, source.offset);
  };
  if (failed(visitWeights(module.getContext(), path, options, list)))
    return failure();
  PassManager passes(module.getContext());
  passes.addPass(createBindWeightsPass(binding));
  if (options.activations != "f32") {
    passes.addPass(createRaiseMatmulPass());
    passes.addPass(createRoundActivationsPass({options.activations}));
  }
  return passes.run(module);
}

bool bq::isCheckpoint(StringRef path) {
  if (llvm::sys::fs::is_directory(path) ||
      path.ends_with_insensitive(".gguf") ||
      path.ends_with_insensitive(".safetensors"))
    return true;
  auto buffer = llvm::expectedToOptional(mapFile(path));
  return buffer && identifyFile((*buffer)->getBuffer()) != FileKind::Unknown;
}
