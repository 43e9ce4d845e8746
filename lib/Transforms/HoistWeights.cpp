//===- HoistWeights.cpp - Prepares weights once ---------------------------===//

#include "WeightOnly.h"
#include "bq/Analysis/PackedLayout.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

namespace mlir::bq {
#define GEN_PASS_DEF_HOISTWEIGHTSPASS
#include "bq/Transforms/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

namespace {

/// Builds the initializer.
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

  /// Returns the offsets at which the initializer leaves `values`. Those that
  /// are computed alike share one.
  SmallVector<int64_t> store(ArrayRef<Value> values);

private:
  Value recompute(Value value);
  int64_t getBytes(Type type);

  IRRewriter builder;
  func::FuncOp initializer;
  IRMapping copies;
  DenseMap<QuantizedType, int64_t> packedBytes;
};

struct HoistWeights : bq::impl::HoistWeightsPassBase<HoistWeights> {
  void runOnOperation() override;
};

} // namespace

Value Arena::recompute(Value value) {
  if (!copies.contains(value)) {
    for (Value input : getInputs(value.getDefiningOp()))
      recompute(input);
    builder.clone(*value.getDefiningOp(), copies);
  }
  return copies.lookup(value);
}

int64_t Arena::getBytes(Type stored) {
  auto type = dyn_cast<QuantizedType>(stored);
  if (!type)
    return cast<ShapedType>(stored).getNumElements() * int64_t(sizeof(float));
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

SmallVector<int64_t> Arena::store(ArrayRef<Value> values) {
  auto stores = llvm::map_to_vector(values, [&](Value value) {
    return ArenaStoreOp::create(builder, value.getLoc(), recompute(value), 0);
  });
  DominanceInfo dominance;
  eliminateCommonSubExpressions(builder, dominance, initializer);

  constexpr int64_t kCacheLine = 64;
  int64_t size = 0;
  DenseMap<Value, int64_t> known;
  auto offsets = llvm::map_to_vector(stores, [&](ArenaStoreOp op) {
    auto [entry, isNew] = known.try_emplace(op.getValue(), size);
    if (isNew) {
      op.setOffset(size);
      size +=
          int64_t(llvm::alignTo(getBytes(op.getValue().getType()), kCacheLine));
    } else {
      op.erase();
    }
    return entry->second;
  });
  initializer->setAttr(kArenaBytesAttrName, builder.getI64IntegerAttr(size));
  return offsets;
}

/// Decoded weights are too large to keep, but vectors, such as scales, are not.
static bool isWorthStoring(Value value, const WeightOnlyOps &weightOnly) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type)
    return isa<QuantizedType>(value.getType());
  return type.getRank() <= 1 && type.hasStaticShape() &&
         type.getElementType().isF32() && !type.getEncoding() &&
         weightOnly.dependsOnFile(value.getDefiningOp());
}

void HoistWeights::runOnOperation() {
  ModuleOp module = getOperation();
  if (module.lookupSymbol(kInitializerName))
    return;

  // An op stays if something that stays needs a result that is not stored.
  WeightOnlyOps weightOnly(module);
  SetVector<Operation *> leaving;
  auto stays = [&](Operation *user) {
    while (user && !leaving.contains(user))
      user = user->getParentOp();
    return !user;
  };
  SmallVector<Value> stored;
  for (Operation *op : llvm::reverse(weightOnly.getOps())) {
    auto needed = llvm::filter_to_vector(op->getResults(), [&](Value result) {
      return llvm::any_of(result.getUsers(), stays);
    });
    if (llvm::all_of(needed, [&](Value result) {
          return isWorthStoring(result, weightOnly);
        })) {
      leaving.insert(op);
      llvm::append_range(stored, needed);
    }
  }
  std::reverse(stored.begin(), stored.end());

  if (!stored.empty())
    for (auto [value, offset] :
         llvm::zip_equal(stored, Arena(module).store(stored))) {
      OpBuilder builder(value.getDefiningOp());
      value.replaceAllUsesWith(ArenaLoadOp::create(builder, value.getLoc(),
                                                   value.getType(), offset));
    }
  for (Operation *op : leaving)
    op->erase();
}
