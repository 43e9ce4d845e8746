//===- CoarsenScales.cpp - Trades precision for fewer scales --------------===//
//
// Weights `(code - zero) * scale` become `(new - zero) * greatest`, so
//
//   new = round((code - zero) * scale / greatest + zero)
//
// With positive scales that lies between `code` and `zero`, and nothing clips.
// Divisors are treated alike, the least one being the greatest scale.
//
//===----------------------------------------------------------------------===//

#include "Codebook.h"
#include "Rearrange.h"
#include "ScaleChain.h"
#include "ScalePatterns.h"
#include "bq/Transforms/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::bq {
#define GEN_PASS_DEF_COARSENSCALESPASS
#include "bq/Transforms/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

//===----------------------------------------------------------------------===//
// The greatest scale
//===----------------------------------------------------------------------===//

/// Where the search starts. A row of zero scales is then not divided by zero.
static float getLeastScale(ScaleKind kind) {
  using Limits = std::numeric_limits<float>;
  return kind == ScaleKind::Times ? Limits::min() : Limits::max();
}

static Value foldGreatest(ImplicitLocOpBuilder &b, ScaleKind kind,
                          DenseElementsAttr grid, RankedTensorType type) {
  SmallVector<APFloat> greatest(type.getNumElements(),
                                APFloat(getLeastScale(kind)));
  int64_t span = grid.getNumElements() / type.getNumElements();
  for (auto [index, factor] : llvm::enumerate(grid.getValues<APFloat>())) {
    APFloat &best = greatest[index / span];
    best = kind == ScaleKind::Times ? maximum(best, abs(factor))
                                    : minimum(best, abs(factor));
  }
  return arith::ConstantOp::create(b, DenseElementsAttr::get(type, greatest));
}

/// Reduces each row of an f32 grid, or all of it.
static Value createGreatest(ImplicitLocOpBuilder &b, ScaleKind kind, Value grid,
                            bool byRow) {
  auto type = cast<RankedTensorType>(grid.getType());
  type = type.clone(type.getShape().take_front(byRow));
  if (DenseElementsAttr constant = getDenseConstant(grid))
    return foldGreatest(b, kind, constant, type);

  Value init = arith::ConstantOp::create(
      b, DenseElementsAttr::get(type, getLeastScale(kind)));
  auto body = [&](OpBuilder &, Location, ValueRange in) {
    Value size = math::AbsFOp::create(b, in[0]);
    linalg::YieldOp::create(
        b, kind == ScaleKind::Times
               ? Value(arith::MaximumFOp::create(b, in[1], size))
               : Value(arith::MinimumFOp::create(b, in[1], size)));
  };
  return linalg::ReduceOp::create(
             b, grid, init, llvm::to_vector(llvm::seq<int64_t>(byRow, 2)), body)
      .getResult(0);
}

//===----------------------------------------------------------------------===//
// Re-encoding
//===----------------------------------------------------------------------===//

/// Returns the scale that undoes `scale`, but for rounding.
static Scale invert(ImplicitLocOpBuilder &b, const Scale &scale) {
  Scale::Layout layout = scale.getLayout();
  Value grid = scale.createGrid(b, layout);
  ScaleKind kind = scale.getKind();
  if (kind == ScaleKind::Minus)
    grid = b.createOrFold<arith::NegFOp>(widenToF32(b, grid));
  else
    kind = kind == ScaleKind::Times ? ScaleKind::Over : ScaleKind::Times;
  return Scale(kind, grid, scale.getShape(), layout.block,
               layout.grouped ? scale.getGroups() : ArrayRef<int32_t>());
}

/// Returns the codes to which `chain` gives the nearest values to `weights`.
static Value encode(ImplicitLocOpBuilder &b, const ScaleChain &chain,
                    Value weights, FormatAttr format) {
  for (const Scale &scale : llvm::reverse(chain.scales))
    weights = invert(b, scale).apply(b, weights);
  return QuantizeOp::create(
      b, cast<QuantizedType>(weights.getType()).withFormat(format),
      DequantizeOp::create(b, weights));
}

//===----------------------------------------------------------------------===//
// The report
//===----------------------------------------------------------------------===//

static double getMultiplier(const Scale &scale, int64_t row, int64_t column) {
  double factor = scale.getFactor(row, column);
  return scale.getKind() == ScaleKind::Times ? factor : 1 / factor;
}

/// The last scale of `chain` is to become `coarse`.
static std::string describeError(const ScaleChain &chain, const Scale &coarse,
                                 const Codebook &codebook) {
  auto source = chain.codes.getDefiningOp<FromBytesOp>();
  auto bytes = source ? getDenseConstant(source.getBytes()) : nullptr;
  if (!bytes || !llvm::all_of(chain.scales, std::mem_fn(&Scale::isConstant)))
    return llvm::formatv("as a bound for positive scales, no weight moves by "
                         "more than {0:f4} times its new scale",
                         codebook.getWidestGap() / 2);

  auto [rows, columns] = coarse.getShape();
  double error = 0, energy = 0, worst = 0;
  for (int64_t index : llvm::seq(rows * columns)) {
    int64_t row = index / columns, column = index % columns;
    double zero = 0;
    for (const Scale &scale : llvm::drop_end(chain.scales))
      zero += scale.getFactor(row, column);
    double old = (codebook.decode(bytes, index) - zero) *
                 getMultiplier(chain.scales.back(), row, column);
    double greatest = getMultiplier(coarse, row, column);
    double move =
        (codebook.round(old / greatest + zero) - zero) * greatest - old;
    error += move * move;
    energy += old * old;
    worst = std::max(worst, std::abs(move));
  }
  return llvm::formatv("the measured NMSE is {0:e2}, and no weight moves by "
                       "more than {1:e2}",
                       error == 0 ? 0 : error / energy, worst);
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

namespace {
struct CoarsenScales : bq::impl::CoarsenScalesPassBase<CoarsenScales> {
  using Base::Base;

  LogicalResult initialize(MLIRContext *context) override {
    if (to == "row" || to == "tensor")
      return success();
    return emitError(UnknownLoc::get(context))
           << "scales are coarsened to row or tensor, not '" << to << "'";
  }

  void runOnOperation() override {
    SmallVector<ScaleOp> scales;
    getOperation()->walk([&](ScaleOp op) { scales.push_back(op); });
    for (ScaleOp op : scales)
      if (isTooFine(Scale(op)) && failed(coarsen(op)))
        signalPassFailure();
  }

private:
  bool isTooFine(const Scale &scale) const {
    return scale.getKind() != ScaleKind::Minus &&
           (to == "row" ? !scale.isByRow()
                        : scale.getLayout().block != scale.getShape());
  }

  Scale createCoarse(ImplicitLocOpBuilder &b, const Scale &fine) const {
    Scale::Layout layout = fine.getLayout();
    Value grid = widenToF32(b, fine.createGrid(b, layout));
    bool byRow = to == "row";
    auto [rows, columns] = fine.getShape();
    return Scale(fine.getKind(), createGreatest(b, fine.getKind(), grid, byRow),
                 {rows, columns}, {byRow ? layout.block[0] : rows, columns});
  }

  LogicalResult coarsen(ScaleOp op) const;
};
} // namespace

LogicalResult CoarsenScales::coarsen(ScaleOp op) const {
  auto refuse = [&] { return op.emitOpError("cannot be coarsened: "); };
  ScaleChain chain(op.getResult());
  if (llvm::any_of(llvm::drop_end(chain.scales), [](const Scale &scale) {
        return scale.getKind() != ScaleKind::Minus;
      }))
    return refuse() << "it is the second scale or divisor of its codes";
  FormatAttr format = cast<QuantizedType>(chain.codes.getType()).getFormat();
  std::optional<Codebook> codebook = Codebook::get(format);
  if (!codebook)
    return refuse() << "its codes must be integers, floats or finite table "
                       "entries of at most 8 bits, but are "
                    << format;
  FormatAttr encodable = codebook->getEncodable(refuse);
  if (!encodable)
    return failure();

  ImplicitLocOpBuilder b(op.getLoc(), op);
  Scale coarse = createCoarse(b, chain.scales.back());
  mlir::emitRemark(op.getLoc())
      << "re-encoded against one scale for each " << to << ": "
      << describeError(chain, coarse, *codebook);
  Value exact = b.clone(*op)->getResult(0);
  chain.scales.back() = coarse;
  Value weights = chain.apply(b, encode(b, chain, exact, encodable));
  IRRewriter rewriter(op);
  replaceScaled(rewriter, op, weights);
  return success();
}
