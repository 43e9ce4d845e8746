//===- ModelInterface.cpp - The sessions of a whole model -----------------===//

#include "ModelInterface.h"

#include "Entry.h"
#include "bq/Dialect/BQ/IR/BQDialect.h"
#include "bq/Dialect/BQ/IR/BQTypes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;
using namespace mlir::bq;

static InFlightDiagnostic reportNeed(ModuleOp module) {
  return emitError(module.getLoc())
         << "a module with '" << kModelAttrName << "' needs ";
}

static LogicalResult readSettings(ModuleOp module, ModelInterface &model) {
  auto settings = module->getAttrOfType<DictionaryAttr>(kModelAttrName);
  for (auto [name, number] :
       {std::pair("context_limit", &model.contextLimit),
        std::pair("bos", &model.bos), std::pair("pad", &model.pad)}) {
    auto value = settings ? settings.getAs<IntegerAttr>(name) : nullptr;
    if (!value || !value.getType().isSignlessInteger(64))
      return reportNeed(module) << "an i64 '" << name << "' in it";
    *number = value.getInt();
  }
  auto ends = settings.getAs<DenseI64ArrayAttr>("eos");
  if (!ends)
    return reportNeed(module) << "an array<i64> 'eos' in it";
  model.eos.assign(ends.asArrayRef());
  return success();
}

/// The first result of a function, if it has this type.
template <typename T>
static T getResultType(ModuleOp module, StringRef name) {
  auto function = module.lookupSymbol<func::FuncOp>(name);
  return function && function.getNumResults() > 0
             ? dyn_cast<T>(function.getResultTypes().front())
             : nullptr;
}

FailureOr<ModelInterface> ModelInterface::get(ModuleOp module,
                                              ArrayRef<Entry> entries) {
  ModelInterface model;
  if (failed(readSettings(module, model)))
    return failure();
  Type cache = getResultType<CacheType>(module, "new_cache");
  auto logits = getResultType<RankedTensorType>(module, "forward");
  if (!cache || !logits || logits.getRank() != 2 || logits.isDynamicDim(1))
    return reportNeed(module)
           << "'new_cache' to return a cache, and 'forward' rows "
              "of a static length";
  model.vocabulary = logits.getDimSize(1);

  Builder b(module);
  constexpr int64_t kAny = ShapedType::kDynamic;
  Type index = b.getIndexType();
  std::pair<StringRef, FunctionType> expected[BQRT_MODEL_FUNCTIONS] = {
      {"new_cache", b.getFunctionType({index, index}, cache)},
      {"forward",
       b.getFunctionType(
           {cache, RankedTensorType::get(kAny, b.getI32Type()),
            RankedTensorType::get({kAny, kAny}, b.getI32Type()), index},
           RankedTensorType::get({kAny, model.vocabulary}, b.getF32Type()))},
      {"length", b.getFunctionType({cache, index}, index)},
      {"truncate", b.getFunctionType({cache, index, index}, {})}};
  for (auto [number, function] : llvm::zip_equal(model.entries, expected)) {
    auto [name, type] = function;
    number = std::ranges::find(entries, name, &Entry::name) - entries.begin();
    if (number == entries.size() ||
        module.lookupSymbol<func::FuncOp>(name).getFunctionType() != type)
      return reportNeed(module)
             << "a public function '" << name << "' of type " << type;
  }
  return model;
}
