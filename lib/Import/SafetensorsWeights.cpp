//===- SafetensorsWeights.cpp - Sorts tensors into weights ----------------===//

#include "SafetensorsWeights.h"

#include "KVScales.h"
#include "Recipe.h"
#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;
using namespace mlir::bq;
using llvm::Error;

static constexpr unsigned char kCodesSource[] = {
#include "Codes.inc"
    0};

/// The modules that every producer quantizes, unless it is told not to.
static constexpr StringLiteral kProjections[] = {
    "q_proj",    "k_proj",  "v_proj",   "o_proj",
    "gate_proj", "up_proj", "down_proj"};

namespace {

struct Sorter {
  Error add(const Module &module);
  Error addScaled(const Module &module, const Part &codes);
  Error addPlain(const Module &module);
  Error refuseFloats(const SafeTensor &weight) const;
  Error finish() const;

  const Quantization &quantization;
  const FormatRegistry &plainFormats;
  const FormatRegistry &codeFormats;
  Checkpoint &checkpoint;

  bool hasScaledWeight = false;
  /// The first projection that has floats, though a scheme covers it.
  const SafeTensor *floatProjection = nullptr;
};

} // namespace

static FormatRegistry loadCodeFormats(MLIRContext *context) {
  FormatRegistry registry = FormatRegistry::getBuiltin(context);
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(
      reinterpret_cast<const char *>(kCodesSource), context, "codes.mlir");
  if (!module || failed(registry.add(*module)))
    llvm::reportFatalInternalError("the formats of codes are invalid");
  return registry;
}

static const Part *findCodes(const Module &module) {
  const Part *codes = llvm::find_if(module.parts, [&](const Part &part) {
    // bitsandbytes may store its bytes as floats.
    if (part.role == Role::Weight)
      return !isWideFloat(*part.tensor) || module.find(Role::State);
    return part.role == Role::PackedCodes ||
           (part.role == Role::Blocks && part.tensor->dtype == "U8" &&
            part.tensor->shape.size() > 2);
  });
  return codes == module.parts.end() ? nullptr : codes;
}

Error Sorter::refuseFloats(const SafeTensor &weight) const {
  return weight.error(Twine("it is ") + weight.dtype + ", but " +
                      quantization.path + " says that it is quantized");
}

Error Sorter::addPlain(const Module &module) {
  const SafeTensor *floats = module.find(Role::Weight);
  bool isCovered = floats && isWideFloat(*floats) &&
                   !quantization.path.empty() &&
                   llvm::is_contained(kProjections, module.getLeaf()) &&
                   quantization.findScheme(module.name);
  if (isCovered && (quantization.coversProjections || module.find(Role::Scale)))
    return refuseFloats(*floats);
  if (isCovered && !floatProjection)
    floatProjection = floats;

  for (const Part &part : module.parts) {
    const SafeTensor &tensor = *part.tensor;
    if (part.role != Role::Weight && !part.isCommonName)
      return tensor.error("nothing consumes it: " + quoteName(module.name) +
                          " has no quantized weight");
    if (part.role == Role::Unknown && !quantization.path.empty() &&
        tensor.shape.size() > 1 &&
        (tensor.dtype.starts_with("F8_") || tensor.dtype == "I8"))
      return tensor.error("it seems to be quantized, but no convention has "
                          "such a name");
    bool isWeight = part.role == Role::Weight;
    if (isWeight && &tensor != floats)
      return module.checkDistinct();
    auto weight = std::make_unique<PlainWeight>();
    weight->name = isWeight ? module.getWeightName() : tensor.name;
    weight->file = tensor.path;
    weight->rows = tensor.getRows();
    weight->columns = tensor.getColumns();
    weight->offset = tensor.offset;
    weight->bytes = tensor.data.size();
    weight->storage = "type " + tensor.dtype.str();
    const NamedFormat *named = plainFormats.findName(tensor.dtype);
    if (named && named->format.getBytes() * tensor.getElements() ==
                     named->format.getElements() * int64_t(weight->bytes)) {
      weight->format = named->format;
      weight->storage = named->name.str();
    }
    weight->isBuffer = !weight->format || tensor.data.empty();
    checkpoint.weights.push_back(std::move(weight));
  }
  return Error::success();
}

Error Sorter::addScaled(const Module &module, const Part &codes) {
  const SafeTensor &tensor = *codes.tensor;
  if (!quantization.unsupported.empty())
    return tensor.error(quantization.unsupported);
  const Scheme *scheme = nullptr;
  if (codes.role == Role::Blocks) {
    scheme = &Quantization::getBlocksScheme();
  } else if (!module.find(Role::State)) {
    if (quantization.path.empty() && tensor.dtype != "I8" &&
        !tensor.dtype.starts_with("F8_"))
      return tensor.error("it is quantized, but no config file beside it says "
                          "how");
    scheme = quantization.findScheme(module.name);
    if (!scheme)
      return tensor.error("it is quantized, but " + quantization.path +
                          " leaves it out");
  }
  llvm::Expected<Recipe> recipe =
      makeRecipe(module, codes, scheme, codeFormats);
  if (!recipe)
    return recipe.takeError();
  checkpoint.weights.push_back(
      makeScaledWeight(module.getWeightName(), std::move(*recipe)));
  hasScaledWeight = true;

  Module rest{module.name, module.parts};
  llvm::erase_if(rest.parts, [](Part part) { return part.role != Role::Bias; });
  return addPlain(rest);
}

Error Sorter::add(const Module &module) {
  const Part *codes = findCodes(module);
  if (!codes)
    return addPlain(module);
  // Narrow numbers with no scale are just that, unless a config says otherwise.
  bool isAlone = codes->role == Role::Weight &&
                 llvm::all_of(module.parts, [](const Part &part) {
                   return llvm::is_contained(
                       {Role::Weight, Role::Bias, Role::Unknown}, part.role);
                 });
  if (isAlone && quantization.unsupported.empty() &&
      (quantization.path.empty() || !quantization.findScheme(module.name)))
    return addPlain(module);
  return addScaled(module, *codes);
}

Error Sorter::finish() const {
  if (!quantization.unsupported.empty())
    return makeFileError(quantization.path, quantization.unsupported);
  // Configs often fail to list what they leave out, such as a vision tower, so
  // floats are a mistake only if nothing is quantized.
  if (floatProjection && !hasScaledWeight)
    return refuseFloats(*floatProjection);
  return Error::success();
}

Error bq::addSafetensorsWeights(MLIRContext *context,
                                const SafetensorsModel &model,
                                const FormatRegistry &formats,
                                Checkpoint &checkpoint) {
  llvm::Expected<Quantization> quantization = Quantization::read(model.folder);
  if (!quantization)
    return quantization.takeError();
  checkpoint.kind = "safetensors";
  if (!quantization->method.empty())
    checkpoint.kind += ", " + quantization->method;
  checkpoint.cacheType = quantization->cacheType;

  Modules modules = groupByModule(model.tensors);
  FormatRegistry codeFormats = loadCodeFormats(context);
  Sorter sorter{*quantization, formats, codeFormats, checkpoint};
  for (const Module &module : modules.ordinary)
    if (Error error = sorter.add(module))
      return error;
  if (Error error = sorter.finish())
    return error;
  return findKVScales(modules, *quantization).moveInto(checkpoint.kvScales);
}
