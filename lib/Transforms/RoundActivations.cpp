//===- RoundActivations.cpp - Opts products in to less precision ----------===//

#include "ScaledFormat.h"
#include "bq/Analysis/NormalForm.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Transforms/Passes.h"

namespace mlir::bq {
#define GEN_PASS_DEF_ROUNDACTIVATIONSPASS
#include "bq/Transforms/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

namespace {

struct RoundActivations : bq::impl::RoundActivationsPassBase<RoundActivations> {
  using Base::Base;

  LogicalResult
  initializeOptions(StringRef options,
                    function_ref<LogicalResult(const Twine &)> error) override {
    bool isBare = !options.empty() && !options.contains('=');
    return Base::initializeOptions((isBare ? "type=" : "") + options.str(),
                                   error);
  }

  LogicalResult initialize(MLIRContext *context) override {
    requested = symbolizePrecision(type);
    if (requested || type == "auto")
      return success();
    return emitError(UnknownLoc::get(context))
           << "activations are auto, int8, bf16 or f32, not '" << type << "'";
  }

  void runOnOperation() override {
    getOperation()->walk([&](AttentionOp op) {
      if (!op.getProducts() && requested != Precision::F32)
        op.setProducts(Precision::BF16);
    });
    getOperation()->walk([&](Operation *op) {
      if (!isa<MatmulOp, ExpertMatmulOp>(op))
        return;
      Value input = op->getOperand(0);
      Precision precision = choose(getCodeFormat(op->getOperand(1)));
      if (precision == Precision::F32 ||
          input.getDefiningOp<RoundActivationsOp>() ||
          (!requested && input.getDefiningOp<FakeQuantizeOp>()))
        return;
      OpBuilder builder(op);
      op->setOperand(0, RoundActivationsOp::create(builder, op->getLoc(), input,
                                                   precision));
    });
  }

private:
  Precision choose(FormatAttr format) {
    if (requested)
      return *requested;
    auto [entry, isNew] = precisions.try_emplace(format);
    if (isNew)
      entry->second = getCodePrecision(PackedLayout(format));
    return entry->second;
  }

  std::optional<Precision> requested;
  DenseMap<FormatAttr, Precision> precisions;
};

} // namespace
