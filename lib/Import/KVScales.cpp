//===- KVScales.cpp - Finds the scales of KV caches -----------------------===//

#include "KVScales.h"

#include "ScaleTensors.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::bq;
using llvm::Error;
using llvm::Expected;
using llvm::formatv;

/// The modules whose parent has a KV cache.
static constexpr StringLiteral kKeyProjections[] = {
    "k_proj", "qkv_proj", "kv_a_proj_with_mqa", "query_key_value", "c_attn"};

static Error checkPart(const Part &part, int64_t heads) {
  const SafeTensor &tensor = *part.tensor;
  if (part.role == Role::CacheOffset)
    return isAllZeros(tensor.data)
               ? Error::success()
               : tensor.error("a KV cache with an offset is not supported");
  if (Error error = checkScaleType(tensor))
    return error;
  int64_t count = tensor.getElements();
  if (part.role != Role::ProductScale && count != 1) {
    if (squeezeShape(tensor.shape).size() > 1 || count > CacheType::kMaxHeads)
      return tensor.error("it is " + tensor.describeType() +
                          ", not one scale or one for each head");
    if (part.role == Role::JointScale && count == 2 && tensor.shape.size() < 3)
      return tensor.error("it is ambiguous: two scales could be for K and V, "
                          "or for two heads");
    if (heads != 0 && count != heads)
      return tensor.error(formatv("it has {0} scales, but the config has {1} "
                                  "KV heads",
                                  count, heads));
  }
  return checkPositive(tensor);
}

static Expected<KVScales> readScales(const Module &module, int64_t heads) {
  if (Error error = module.checkDistinct())
    return error;
  for (const Part &part : module.parts)
    if (Error error = checkPart(part, heads))
      return error;
  const SafeTensor *keys = module.find(Role::KeyScale);
  const SafeTensor *values = module.find(Role::ValueScale);
  const SafeTensor *joint = module.find(Role::JointScale);
  if (joint && (keys || values))
    return joint->error("it is a second KV scale, beside " +
                        quoteName((keys ? keys : values)->name));
  if (joint)
    return KVScales{module.name.str(), joint, joint};
  if (!keys && !values)
    return module.parts.front().tensor->error(
        "nothing consumes it: its module has no K and V scales");
  if (!keys || !values)
    return (keys ? keys : values)
        ->error(formatv("the {0} scale that goes with it is missing",
                        keys ? "V" : "K"));
  return KVScales{module.name.str(), keys, values};
}

/// What the layers of one stack share, unlike those of a vision tower.
static std::string removeDigits(StringRef name) {
  std::string stem = name.str();
  llvm::erase_if(stem, llvm::isDigit);
  return stem;
}

Expected<std::vector<KVScales>>
bq::findKVScales(const Modules &modules, const Quantization &quantization) {
  std::vector<KVScales> result;
  llvm::StringSet<> found, stacks;
  for (const Module &module : modules.attention) {
    if (Error error = readScales(module, quantization.kvHeads)
                          .moveInto(result.emplace_back()))
      return error;
    found.insert(module.name);
    stacks.insert(removeDigits(module.name));
  }

  bool hasNone = result.empty();
  for (const Module &module : modules.ordinary) {
    if (!llvm::is_contained(kKeyProjections, module.getLeaf()))
      continue;
    StringRef parent =
        module.name.drop_back(module.getLeaf().size()).rtrim('.');
    bool needsScales = hasNone ? quantization.needsKVScales
                               : stacks.contains(removeDigits(parent));
    if (!needsScales || !found.insert(parent).second)
      continue;
    if (!hasNone || !quantization.hasUnitKVScales)
      return module.parts.front().tensor->error(formatv(
          "the KV scales of {0} are missing, though {1}", quoteName(parent),
          hasNone ? "the config declares a quantized cache"
                  : "other layers have them"));
    result.push_back({parent.str()});
  }
  return result;
}

ValueRange KVScales::emit(ImplicitLocOpBuilder &builder) const {
  builder.getContext()->loadDialect<arith::ArithDialect>();
  auto emitScale = [&](const SafeTensor *tensor) -> Value {
    if (tensor)
      return emitConstant(builder, *tensor, tensor->shape);
    auto scalar = RankedTensorType::get({}, builder.getF32Type());
    return arith::ConstantOp::create(builder,
                                     DenseElementsAttr::get(scalar, 1.f));
  };
  Value first = emitScale(keys);
  Value second = keys == values ? Value() : emitScale(values);
  return KVScalesOp::create(builder, first, second)->getResults();
}
