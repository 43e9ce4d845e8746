//===- HoistWeights.cpp - Prepares weights once ---------------------------===//

#include "bq/Analysis/PackedLayout.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::bq {
#define GEN_PASS_DEF_HOISTWEIGHTSPASS
#include "bq/Transforms/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

namespace {

/// Builds the initializer, one distinct tensor at a time.
class Arena {
public:
  explicit Arena(ModuleOp module) : builder(module.getContext()) {
    builder.setInsertionPointToEnd(module.getBody());
    initializer =
        func::FuncOp::create(builder, module.getLoc(), kInitializerName,
                             builder.getFunctionType({}, {}));
    builder.setInsertionPointToEnd(initializer.addEntryBlock());
    builder.setInsertionPoint(func::ReturnOp::create(builder, module.getLoc()));
  }

  /// Returns the offset at which the initializer leaves `value`.
  int64_t add(TypedValue<QuantizedType> value);

private:
  Value recompute(Value value);
  int64_t getBytes(QuantizedType type);

  OpBuilder builder;
  func::FuncOp initializer;
  int64_t size = 0;
  /// Keyed by an op's name, attributes, result type and operand, of which a
  /// hoisted op has at most one.
  DenseMap<std::tuple<OperationName, Attribute, Type, Value>, Value> computed;
  DenseMap<Value, int64_t> offsets;
  DenseMap<QuantizedType, int64_t> packedBytes;
};

struct HoistWeights : bq::impl::HoistWeightsPassBase<HoistWeights> {
  void runOnOperation() override;
};

} // namespace

static bool isWeightOnly(Operation *op) {
  if (isa_and_present<FromBytesOp, PackOp, DequantizeOp, QuantizeOp, ConvertOp>(
          op))
    return isWeightOnly(op->getOperand(0).getDefiningOp());
  return op && (isa<WeightOp>(op) || op->hasTrait<OpTrait::ConstantLike>());
}

/// Whether a use of a weight-only value remains after hoisting. Decoded weights
/// are too large to keep, so their op moves only for the sake of its users.
static bool isRunTimeUse(OpOperand &use) {
  Operation *user = use.getOwner();
  if (isa<DequantizeOp>(user))
    return user->use_empty() || llvm::any_of(user->getUses(), isRunTimeUse);
  return !isa<PackOp, QuantizeOp, ConvertOp>(user);
}

Value Arena::recompute(Value value) {
  Operation *op = value.getDefiningOp();
  IRMapping mapping;
  Value operand;
  if (op->getNumOperands() != 0)
    mapping.map(op->getOperand(0), operand = recompute(op->getOperand(0)));
  Value &result = computed[{op->getName(), op->getAttrDictionary(),
                            value.getType(), operand}];
  if (!result)
    result = builder.clone(*op, mapping)->getResult(0);
  return result;
}

int64_t Arena::getBytes(QuantizedType type) {
  // The reference lowering leaves even packed tensors in file layout.
  int64_t fileBytes = type.getRows() * type.getRowBytes();
  if (!type.getPacked())
    return fileBytes;
  int64_t &bytes = packedBytes[type];
  if (bytes == 0)
    bytes =
        std::max(fileBytes, PackedLayout(type.getFormat()).getTotalBytes(type));
  return bytes;
}

int64_t Arena::add(TypedValue<QuantizedType> value) {
  constexpr int64_t kCacheLine = 64;
  Value copy = recompute(value);
  auto [entry, isNew] = offsets.try_emplace(copy, size);
  if (isNew) {
    ArenaStoreOp::create(builder, value.getLoc(), copy, size);
    size += int64_t(llvm::alignTo(getBytes(value.getType()), kCacheLine));
    initializer->setAttr(kArenaBytesAttrName, builder.getI64IntegerAttr(size));
  }
  return entry->second;
}

void HoistWeights::runOnOperation() {
  ModuleOp module = getOperation();
  if (module.lookupSymbol(kInitializerName))
    return;

  SmallVector<Operation *> weightOps;
  module.walk([&](Operation *op) {
    if (isa_and_present<BQDialect>(op->getDialect()) && isWeightOnly(op) &&
        !(isa<DequantizeOp>(op) && op->use_empty()))
      weightOps.push_back(op);
  });

  // The initializer copies the ops as they are, before any operand changes.
  std::optional<Arena> arena;
  SmallVector<std::pair<Value, int64_t>> hoisted;
  for (Operation *op : weightOps) {
    auto value = dyn_cast<TypedValue<QuantizedType>>(Value(op->getResult(0)));
    if (!value || llvm::none_of(value.getUses(), isRunTimeUse))
      continue;
    if (!arena)
      arena.emplace(module);
    hoisted.emplace_back(value, arena->add(value));
  }
  for (auto [value, offset] : hoisted) {
    OpBuilder builder(value.getDefiningOp());
    value.replaceUsesWithIf(
        ArenaLoadOp::create(builder, value.getLoc(), value.getType(), offset),
        isRunTimeUse);
  }
  for (Operation *op : llvm::reverse(weightOps))
    if (op->use_empty())
      op->erase();
}
