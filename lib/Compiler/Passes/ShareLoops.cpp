//===- ShareLoops.cpp - Compiles loops that are alike once ----------------===//

#include "bq/Compiler/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::bq {
#define GEN_PASS_DEF_SHARELOOPSPASS
#include "bq/Compiler/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;

namespace {

/// An op, as a function of the values that it uses.
struct Outline {
  explicit Outline(Operation *op);

  Operation *op;
  SmallVector<Value> arguments;
  OwningOpRef<func::FuncOp> function;
};

struct ShareLoopsPass : bq::impl::ShareLoopsPassBase<ShareLoopsPass> {
  void runOnOperation() override;
};

} // namespace

Outline::Outline(Operation *op) : op(op) {
  SetVector<Value> used(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  // Strides and divisors stay constants, which LLVM needs to see.
  auto isInteger = [](Value value) {
    return value.getType().isIntOrIndex() &&
           value.getDefiningOp<arith::ConstantOp>();
  };
  arguments = llvm::filter_to_vector(used, std::not_fn(isInteger));

  OpBuilder builder(op->getContext());
  function = func::FuncOp::create(
      op->getLoc(), "bq.loops",
      builder.getFunctionType(ValueRange(arguments).getTypes(), {}));
  function->setPrivate();
  function->setNoInline(true);
  builder.setInsertionPointToStart(function->addEntryBlock());
  IRMapping copies;
  copies.map(arguments, function->getArguments());
  for (Value constant : llvm::make_filter_range(used, isInteger))
    builder.clone(*constant.getDefiningOp(), copies);
  builder.clone(*op, copies);
  func::ReturnOp::create(builder, op->getLoc());
}

/// The function is not in the module, so the calls in it would not verify.
static std::string getText(func::FuncOp function) {
  std::string text;
  llvm::raw_string_ostream os(text);
  function.print(os, OpPrintingFlags().assumeVerified().useLocalScope());
  return text;
}

static bool isWorthACall(linalg::LinalgOp op) {
  constexpr uint64_t kMinIterations = 1024;
  uint64_t iterations = 1;
  for (int64_t size : op.getStaticLoopRanges())
    if (ShapedType::isStatic(size))
      iterations = llvm::SaturatingMultiply<uint64_t>(iterations, size);
  return iterations >= kMinIterations || op.hasDynamicShape();
}

/// Kernels are private, and their loops must stay where they are.
static bool mayShare(Operation *op, func::FuncOp function) {
  if (op->getNumResults() > 0)
    return false;
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return isWorthACall(structured);
  return isa<scf::ForOp, scf::IfOp>(op) && function.isPublic();
}

void ShareLoopsPass::runOnOperation() {
  llvm::MapVector<StringAttr, SmallVector<Outline, 0>> byText;
  for (auto function : getOperation().getOps<func::FuncOp>()) {
    for (Operation &op : function.getOps()) {
      if (!mayShare(&op, function))
        continue;
      Outline outline(&op);
      byText[StringAttr::get(&getContext(), getText(*outline.function))]
          .push_back(std::move(outline));
    }
  }

  SymbolTable symbols(getOperation());
  for (auto &alike : llvm::make_second_range(byText)) {
    if (alike.size() == 1)
      continue;
    func::FuncOp callee = alike.front().function.release();
    symbols.insert(callee);
    for (Outline &outline : alike) {
      OpBuilder builder(outline.op);
      func::CallOp::create(builder, outline.op->getLoc(), callee,
                           outline.arguments);
      outline.op->erase();
    }
  }
}
