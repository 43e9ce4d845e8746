//===- BindWeights.cpp - Replaces named constants by quantized tensors ----===//

#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Transforms/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/Support/Regex.h"

namespace mlir::bq {
#define GEN_PASS_DEF_BINDWEIGHTSPASS
#include "bq/Transforms/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

/// Gives a matrix of f32 the rank and element type of `type`.
static Value convertTo(ImplicitLocOpBuilder &b, Value matrix, ShapedType type) {
  ShapedType shaped = type.clone(b.getF32Type());
  int64_t last = type.getRank() - 1;
  Value value = matrix;
  if (last == 0)
    value = tensor::CollapseShapeOp::create(
        b, shaped, matrix, ArrayRef<ReassociationIndices>{{0, 1}});
  else if (last > 1)
    value = tensor::ExpandShapeOp::create(
        b, shaped, matrix,
        ArrayRef<ReassociationIndices>{llvm::to_vector<2>(llvm::seq(last)),
                                       {last}});
  if (type == shaped)
    return value;
  if (type.getElementTypeBitWidth() > 32)
    return arith::ExtFOp::create(b, type, value);
  return arith::TruncFOp::create(b, type, value);
}

namespace {

struct BindWeights : bq::impl::BindWeightsPassBase<BindWeights> {
  using Base::Base;

  LogicalResult initialize(MLIRContext *context) override;
  void runOnOperation() override;

private:
  FailureOr<std::string> applyRules(StringRef name);
  StringRef findClosest(StringRef name);
  LogicalResult bind(arith::ConstantOp op, DenseResourceElementsAttr value);

  llvm::StringMap<WeightOp> tensors;
  int64_t bound = 0;
};

} // namespace

static LogicalResult verifyRegex(MLIRContext *context, StringRef option,
                                 StringRef pattern) {
  if (std::string cause; !llvm::Regex(pattern).isValid(cause))
    return emitError(UnknownLoc::get(context))
           << option << ": '" << pattern
           << "' is not a regular expression: " << cause;
  return success();
}

LogicalResult BindWeights::initialize(MLIRContext *context) {
  for (StringRef rule : rename) {
    if (!rule.contains('='))
      return emitError(UnknownLoc::get(context))
             << "rename: expected REGEX=REPLACEMENT, but found '" << rule
             << "'";
    if (failed(verifyRegex(context, "rename", rule.rsplit('=').first)))
      return failure();
  }
  return keep.empty() ? success() : verifyRegex(context, "keep", keep);
}

FailureOr<std::string> BindWeights::applyRules(StringRef name) {
  std::string renamed = name.str(), cause;
  for (StringRef rule : rename) {
    auto [pattern, replacement] = rule.rsplit('=');
    renamed = llvm::Regex(pattern).sub(replacement, renamed, &cause);
    if (!cause.empty())
      return emitError(UnknownLoc::get(&getContext()))
             << "rename: cannot apply '" << rule << "': " << cause;
  }
  return renamed;
}

StringRef BindWeights::findClosest(StringRef name) {
  auto rank = [&](const auto &entry) {
    return std::pair(entry.getKey().edit_distance(name), entry.getKey());
  };
  return rank(*llvm::min_element(tensors,
                                 [&](const auto &a, const auto &b) {
                                   return rank(a) < rank(b);
                                 }))
      .second;
}

static InFlightDiagnostic emitWeightError(Operation *op, StringRef name,
                                          StringRef renamed) {
  InFlightDiagnostic error = emitError(op->getLoc()) << "weight '" << name;
  if (renamed != name)
    error << "', renamed '" << renamed;
  return std::move(error) << "': ";
}

LogicalResult BindWeights::bind(arith::ConstantOp op,
                                DenseResourceElementsAttr value) {
  ShapedType type = value.getType();
  DenseResourceElementsHandle resource = value.getRawHandle();
  StringRef name = resource.getKey();
  if (!keep.empty() && llvm::Regex(keep).match(name))
    return resource.getBlob() ? success()
                              : emitWeightError(op, name, name)
                                    << "cannot be kept, since it has no data";
  FailureOr<std::string> renamed = applyRules(name);
  if (failed(renamed))
    return failure();

  WeightOp source = tensors.lookup(*renamed);
  if (!source && type.getRank() == 1 && resource.getBlob())
    return success();
  if (!source)
    return emitWeightError(op, name, *renamed)
           << "the checkpoint has no such tensor, and the closest is '"
           << findClosest(*renamed)
           << "'; match the names with --rename, or leave it with --keep";

  QuantizedType stored = source.getType();
  if (type.getShape().back() != stored.getColumns() ||
      type.getNumElements() != stored.getRows() * stored.getColumns())
    return emitWeightError(op, name, *renamed)
           << "the module has " << type << ", but " << source.getFile()
           << " has " << stored.getRows() << "x" << stored.getColumns();

  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto matrix =
      QuantizedType::get(&getContext(), stored.getRows(), stored.getColumns(),
                         stored.getFormat(), /*packed=*/false);
  Value weight = WeightOp::create(b, matrix, source.getName(), source.getFile(),
                                  source.getOffset());
  op.replaceAllUsesWith(convertTo(b, DequantizeOp::create(b, weight), type));
  op.erase();
  ++bound;
  return success();
}

void BindWeights::runOnOperation() {
  ModuleOp module = getOperation();
  tensors.clear();
  bound = 0;
  for (WeightOp op : module.getOps<WeightOp>())
    tensors[op.getName()] = op;
  if (tensors.empty()) {
    emitError(module.getLoc(), "there is no top-level 'bq.weight' to bind to");
    return signalPassFailure();
  }

  WalkResult result = module.walk([&](arith::ConstantOp op) -> WalkResult {
    auto value = dyn_cast<DenseResourceElementsAttr>(op.getValue());
    auto type = dyn_cast<RankedTensorType>(op.getType());
    if (!value || !type || type.getRank() == 0 ||
        !type.getElementType().isFloat() || op->use_empty())
      return success();
    return bind(op, value);
  });
  if (result.wasInterrupted())
    return signalPassFailure();
  if (bound == 0) {
    emitError(module.getLoc(), "nothing was bound: no float 'dense_resource' "
                               "constant has the name of a tensor");
    return signalPassFailure();
  }
  // A resource is written out only while some op refers to it.
  module.walk([](Operation *op) {
    if (isa<arith::ConstantOp, WeightOp>(op) && op->use_empty())
      op->erase();
  });
}
