//===- ImportModel.cpp - Imports a whole model ----------------------------===//

#include "Encodings.h"
#include "Model/Decoder.h"
#include "bq/Conversion/Emitter.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "bq/Import/Import.h"
#include "bq/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::bq;

static constexpr int64_t kDynamic = ShapedType::kDynamic;

namespace {

/// Builds the functions that docs/Models.md lists.
class ModelBuilder {
public:
  ModelBuilder(ModuleOp module, const Checkpoint &checkpoint,
               const ModelConfig &config, const ImportOptions &options)
      : module(module), checkpoint(checkpoint), config(config),
        options(options), b(module.getLoc(), module.getContext()) {}

  LogicalResult build();

private:
  LogicalResult chooseCache();
  func::FuncOp addFunction(StringRef name, TypeRange inputs,
                           function_ref<Value(Emitter &, ValueRange)> body);
  Value createCache(Emitter &e, Value capacity, Val sequences);
  func::FuncOp addForward();
  void addSequenceFunctions();
  void addLogits(func::FuncOp forward);
  void describe(int64_t vocabulary);

  ModuleOp module;
  const Checkpoint &checkpoint;
  const ModelConfig &config;
  const ImportOptions &options;
  ImplicitLocOpBuilder b;
  CacheType cacheType;
  bool usesKVScales = false;
};

} // namespace

LogicalResult ModelBuilder::chooseCache() {
  MLIRContext *context = b.getContext();
  FailureOr<FormatRegistry> formats = loadFormats(context, options.formatFiles);
  if (failed(formats))
    return failure();
  auto find = [&](StringRef name) -> FormatAttr {
    const NamedFormat *named = formats->findName(name);
    if (!named)
      named = formats->findName("f8_" + (name == "fp8" ? "e4m3" : name.str()));
    return named ? named->format : nullptr;
  };
  std::string name =
      options.kvCache.empty() ? checkpoint.cacheType : options.kvCache;
  FormatAttr format =
      name.empty() ? formats->getPlain(b.getF16Type()) : find(name);
  auto refuse = [&] {
    return emitError(b.getLoc())
           << (options.kvCache.empty() ? config.path + ": " : "")
           << "cannot make a KV cache of " << quoteName(name) << ": ";
  };
  if (!format)
    return refuse() << "no format has that name; --kv-cache takes f16, bf16, "
                       "e4m3, e5m2 or any format with an encoder";

  // An 8-bit float has too little range to go without a scale. The checkpoint's
  // were chosen for its own type, and serve any with at least that range.
  bool needsScales = format.getBytes() == 1;
  usesKVScales = needsScales && !checkpoint.kvScales.empty() &&
                 llvm::is_contained({"", "fp8"}, checkpoint.cacheType) &&
                 llvm::is_contained({find("e4m3"), find("e5m2")}, format);
  auto storage = StorageAttr::get(context, config.headSize, format,
                                  needsScales && !usesKVScales);
  cacheType = CacheType::getChecked(refuse, context, config.kvHeads, storage,
                                    storage, int64_t(0), int64_t(0));
  return success(bool(cacheType));
}

/// The body returns its result, or null.
func::FuncOp
ModelBuilder::addFunction(StringRef name, TypeRange inputs,
                          function_ref<Value(Emitter &, ValueRange)> body) {
  b.setInsertionPointToEnd(module.getBody());
  auto function = func::FuncOp::create(b, name, b.getFunctionType(inputs, {}));
  Emitter e(b.getLoc(), function.addEntryBlock());
  Value result = body(e, function.getArguments());
  SmallVector<Value> results(bool(result), result);
  func::ReturnOp::create(e, results);
  function.setType(b.getFunctionType(inputs, ValueRange(results)));
  return function;
}

static void requireAtMost(Val value, Val limit, const Twine &message) {
  Emitter &e = value.getEmitter();
  cf::AssertOp::create(
      e, e.emit<arith::CmpIOp>(arith::CmpIPredicate::ule, value, limit),
      e.getStringAttr(message));
}

Value ModelBuilder::createCache(Emitter &e, Value capacity, Val sequences) {
  requireAtMost(e.wrap(capacity), e.index(config.contextLimit),
                "the model's context is at most " + Twine(config.contextLimit) +
                    " tokens");
  int64_t limit = CacheType::kMaxTokens / config.layers;
  requireAtMost(sequences, e.index(limit),
                "there may be at most " + Twine(limit) + " sequences");
  return CacheCreateOp::create(e, cacheType, capacity,
                               sequences * config.layers);
}

func::FuncOp ModelBuilder::addForward() {
  auto list = RankedTensorType::get(kDynamic, b.getI32Type());
  Type inputs[] = {cacheType, list, list.clone({kDynamic, kDynamic}),
                   b.getIndexType()};
  return addFunction("forward", inputs, [&](Emitter &e, ValueRange arguments) {
    DecoderStep step{cast<TypedValue<CacheType>>(arguments[0]),
                     arguments[1],
                     arguments[2],
                     arguments[3],
                     usesKVScales,
                     options.activations == "auto"};
    cf::AssertOp::create(e,
                         isEqual(e.emit<tensor::DimOp>(step.sequences, 0),
                                 e.emit<tensor::DimOp>(step.tokens, 0)),
                         "there must be a row of tokens for each sequence");
    requireAtMost(e.wrap(step.wanted), e.emit<tensor::DimOp>(step.tokens, 1),
                  "more logits are wanted than there are tokens");
    return emitDecoder(e, checkpoint, config, step).value_or(nullptr);
  });
}

void ModelBuilder::addSequenceFunctions() {
  Type index = b.getIndexType();
  addFunction("new_cache", {index, index}, [&](Emitter &e, ValueRange sizes) {
    return createCache(e, sizes[0], e.wrap(sizes[1]));
  });
  addFunction("length", {cacheType, index},
              [&](Emitter &e, ValueRange arguments) -> Value {
                return CacheLengthOp::create(
                    e, arguments[0],
                    getCacheSequence(e, config, arguments[1], e.index(0)));
              });
  addFunction("truncate", {cacheType, index, index},
              [&](Emitter &e, ValueRange arguments) {
                e.repeat(e.index(config.layers), [&](Val layer) {
                  CacheTruncateOp::create(
                      e, arguments[0],
                      getCacheSequence(e, config, arguments[1], layer),
                      arguments[2]);
                });
                return Value();
              });
}

void ModelBuilder::addLogits(func::FuncOp forward) {
  auto list = RankedTensorType::get(kDynamic, b.getI32Type());
  addFunction("logits", list, [&](Emitter &e, ValueRange tokens) {
    Value count = tensor::DimOp::create(e, tokens[0], 0);
    Value first =
        tensor::FromElementsOp::create(e, Value(e.constant(e.i32, 0)));
    Value row =
        tensor::ExpandShapeOp::create(e, list.clone({1, kDynamic}), tokens[0],
                                      ArrayRef<ReassociationIndices>{{0, 1}});
    Value operands[] = {
        createCache(e, count, e.index(1)),
        tensor::CastOp::create(e, list, first),
        tensor::CastOp::create(e, list.clone({kDynamic, kDynamic}), row),
        count};
    return func::CallOp::create(e, forward, operands).getResult(0);
  });
}

void ModelBuilder::describe(int64_t vocabulary) {
  auto isToken = [&](int64_t token) {
    return 0 <= token && token < vocabulary;
  };
  auto orNone = [&](int64_t token) {
    return b.getI64IntegerAttr(isToken(token) ? token : -1);
  };
  module->setAttr(
      kModelAttrName,
      b.getDictionaryAttr(
          {{"context_limit", b.getI64IntegerAttr(config.contextLimit)},
           {"bos", orNone(config.begin)},
           {"pad", orNone(config.padding)},
           {"eos", b.getDenseI64ArrayAttr(
                       llvm::filter_to_vector(config.ends, isToken))}}));
}

LogicalResult ModelBuilder::build() {
  if (failed(chooseCache()))
    return failure();
  func::FuncOp forward = addForward();
  if (forward.getNumResults() == 0)
    return failure();
  addSequenceFunctions();
  addLogits(forward);
  describe(cast<ShapedType>(forward.getResultTypes()[0]).getDimSize(1));

  PassManager passes(b.getContext());
  passes.addPass(createRoundActivationsPass({options.activations}));
  passes.addPass(createCanonicalizerPass());
  passes.addPass(createCSEPass());
  passes.addPass(createFuseProjectionsPass());
  return passes.run(module);
}

bool bq::describesModel(MLIRContext *context, StringRef path,
                        const ImportOptions &options) {
  // The import that follows reports any fault.
  ScopedDiagnosticHandler quiet(context, [](Diagnostic &) {});
  FailureOr<Checkpoint> checkpoint = Checkpoint::open(context, path, options);
  return succeeded(checkpoint) && ModelConfig::isIn(*checkpoint);
}

OwningOpRef<ModuleOp> bq::importModel(MLIRContext *context, StringRef path,
                                      const ImportOptions &options) {
  context
      ->loadDialect<BQDialect, arith::ArithDialect, cf::ControlFlowDialect,
                    func::FuncDialect, linalg::LinalgDialect, math::MathDialect,
                    scf::SCFDialect, tensor::TensorDialect>();
  FailureOr<Checkpoint> checkpoint = Checkpoint::open(context, path, options);
  ModelConfig config;
  if (failed(checkpoint) ||
      failed(reportFileError(context,
                             ModelConfig::read(*checkpoint).moveInto(config))))
    return nullptr;
  if (options.layers == 0) {
    emitError(UnknownLoc::get(context), "a model needs at least one layer");
    return nullptr;
  }
  config.layers = int64_t(
      std::min<uint64_t>(config.layers, options.layers.value_or(UINT64_MAX)));
  ImportOptions encodings = options;
  encodings.transposeConv1D = config.architecture.isLikeGpt2;
  if (failed(applyEncodings(context, encodings, *checkpoint)) ||
      failed(checkpoint->prepareToEmit(context)))
    return nullptr;
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(context));
  if (failed(ModelBuilder(*module, *checkpoint, config, options).build()))
    return nullptr;
  return module;
}
