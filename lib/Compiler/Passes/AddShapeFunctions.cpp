//===- AddShapeFunctions.cpp - Derives the sizes of results ---------------===//

#include "bq/Compiler/Passes.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Transforms/Transforms.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::bq {
#define GEN_PASS_DEF_ADDSHAPEFUNCTIONSPASS
#include "bq/Compiler/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;

static SmallVector<int64_t> getDynamicDims(Type type) {
  SmallVector<int64_t> dims;
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    for (int64_t dim : llvm::seq(tensor.getRank()))
      if (tensor.isDynamicDim(dim))
        dims.push_back(dim);
  return dims;
}

namespace {
/// Tells value-bounds analysis that an op keeps every size of its first operand
/// but the last.
template <typename Op>
struct KeepsRows : ValueBoundsOpInterface::ExternalModel<KeepsRows<Op>, Op> {
  void
  populateBoundsForShapedValueDim(Operation *op, Value result, int64_t dim,
                                  ValueBoundsConstraintSet &constraints) const {
    Value input = op->getOperand(0);
    if (dim < cast<ShapedType>(input.getType()).getRank() - 1)
      constraints.bound(result)[dim] == constraints.getExpr(input, dim);
  }
};
} // namespace

/// Looks through a loop that keeps a size, or branches that agree on it.
static LogicalResult resolveDimOfControlFlow(tensor::DimOp op,
                                             PatternRewriter &rewriter) {
  std::optional<int64_t> dim = op.getConstantIndex();
  if (!dim || !op.getSource().getDefiningOp<RegionBranchOpInterface>())
    return failure();
  auto isFunctionArgument = [](Value value, std::optional<int64_t>,
                               ValueBoundsConstraintSet &) {
    return isa<BlockArgument>(value) &&
           isa<func::FuncOp>(value.getParentBlock()->getParentOp());
  };
  FailureOr<OpFoldResult> size = affine::reifyShapedValueDimBound(
      rewriter, op.getLoc(), presburger::BoundType::EQ, op.getSource(), *dim,
      isFunctionArgument);
  if (failed(size))
    return failure();
  rewriter.replaceOp(
      op, getValueOrCreateConstantIndexOp(rewriter, op.getLoc(), *size));
  return success();
}

/// Upstream keeps a cast that makes some other size static.
static LogicalResult resolveDimOfCast(tensor::DimOp op,
                                      PatternRewriter &rewriter) {
  auto cast = op.getSource().getDefiningOp<tensor::CastOp>();
  if (!cast)
    return failure();
  rewriter.replaceOpWithNewOp<tensor::DimOp>(op, cast.getSource(),
                                             op.getIndex());
  return success();
}

/// Patterns that move `tensor.dim` toward a function's arguments.
static FrozenRewritePatternSet getDimPatterns(MLIRContext *context) {
  RewritePatternSet patterns(context);
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  memref::populateResolveShapedTypeResultDimsPatterns(patterns);
  patterns.add(resolveDimOfCast);
  patterns.add(resolveDimOfControlFlow);
  for (RegisteredOperationName name : context->getRegisteredOperationsByDialect(
           tensor::TensorDialect::getDialectNamespace()))
    name.getCanonicalizationPatterns(patterns, context);
  return patterns;
}

static void returnDynamicSizes(Block &body) {
  Operation *terminator = body.getTerminator();
  ImplicitLocOpBuilder b(terminator->getLoc(), terminator);
  SmallVector<Value> sizes;
  for (Value result : terminator->getOperands())
    for (int64_t dim : getDynamicDims(result.getType()))
      sizes.push_back(tensor::DimOp::create(b, result, dim));
  terminator->setOperands(sizes);
}

/// Erases what the results do not depend on, whatever its effects.
static void eraseUnusedOps(Block &body) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (op.use_empty() && !isa<func::ReturnOp>(op))
      op.erase();
}

static void replaceDim(Value tensor, int64_t dim, Value size) {
  for (Operation *user : llvm::make_early_inc_range(tensor.getUsers())) {
    auto dimOp = dyn_cast<tensor::DimOp>(user);
    if (dimOp && dimOp.getConstantIndex() == dim) {
      dimOp.replaceAllUsesWith(size);
      dimOp.erase();
    }
  }
}

/// Appends the arguments of a shape function, and makes the body use them.
static void addSizeArguments(Block &body) {
  for (BlockArgument argument : llvm::to_vector(body.getArguments())) {
    Type type = argument.getType();
    if (type.isIntOrIndex())
      argument.replaceAllUsesWith(body.addArgument(type, argument.getLoc()));
    for (int64_t dim : getDynamicDims(type))
      replaceDim(argument, dim,
                 body.addArgument(IndexType::get(type.getContext()),
                                  argument.getLoc()));
  }
}

/// Returns the last op that is more than arithmetic on sizes, if there is one.
static Operation *findDataUse(Block &body) {
  auto isData = [](Value value) {
    return isa<BlockArgument>(value) ? !value.getType().isIntOrIndex()
                                     : !value.getType().isIntOrIndexOrFloat();
  };
  Operation *found = nullptr;
  body.walk([&](Operation *op) {
    if (!isMemoryEffectFree(op) || llvm::any_of(op->getOperands(), isData))
      found = op;
  });
  // The op that made the tensor says more than the one that measures it.
  if (auto dim = dyn_cast_if_present<tensor::DimOp>(found))
    if (Operation *producer = dim.getSource().getDefiningOp())
      return producer;
  return found;
}

static InFlightDiagnostic refuse(Location loc, StringRef name) {
  return emitError(loc)
         << "cannot export '" << name
         << "': the caller allocates its results, but their shapes ";
}

static LogicalResult addShapeFunction(func::FuncOp entry, StringRef name,
                                      const FrozenRewritePatternSet &patterns) {
  if (!entry.getBody().hasOneBlock())
    return refuse(entry.getLoc(), name)
           << "cannot be followed through branches";
  OpBuilder builder(entry);
  auto function = func::FuncOp::create(builder, entry.getLoc(),
                                       (bq::kShapePrefix + name).str(),
                                       entry.getFunctionType());
  IRMapping mapping;
  entry.getBody().cloneInto(&function.getBody(), mapping);
  Block &body = function.front();
  returnDynamicSizes(body);
  // What does not resolve is reported below.
  (void)applyPatternsGreedily(function, patterns);
  eraseUnusedOps(body);

  addSizeArguments(body);
  if (Operation *op = findDataUse(body))
    return refuse(op->getLoc(), name)
           << "cannot be known before '" << op->getName() << "' runs";
  eraseUnusedOps(body);
  body.eraseArguments(0, entry.getNumArguments());
  function.setType(builder.getFunctionType(
      body.getArgumentTypes(), body.getTerminator()->getOperandTypes()));
  return success();
}

namespace {
struct AddShapeFunctionsPass
    : bq::impl::AddShapeFunctionsPassBase<AddShapeFunctionsPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.addExtension(+[](MLIRContext *context, bq::BQDialect *) {
      bq::AttentionOp::attachInterface<KeepsRows<bq::AttentionOp>>(*context);
      bq::MatmulOp::attachInterface<KeepsRows<bq::MatmulOp>>(*context);
      bq::RoundActivationsOp::attachInterface<
          KeepsRows<bq::RoundActivationsOp>>(*context);
    });
  }

  void runOnOperation() override {
    FrozenRewritePatternSet patterns = getDimPatterns(&getContext());
    auto isDynamic = [](Type type) { return !getDynamicDims(type).empty(); };
    for (auto entry : getOperation().getOps<func::FuncOp>()) {
      StringRef name = entry.getName();
      if (name.consume_front(bq::kEntryPrefix) &&
          llvm::any_of(entry.getResultTypes(), isDynamic) &&
          failed(addShapeFunction(entry, name, patterns)))
        return signalPassFailure();
    }
  }
};
} // namespace
