//===- VectorizeLinalg.cpp - Fuses, threads and vectorizes linalg ---------===//
//
// Adjacent ops become one kernel, which runs all of them on a row before it
// starts the next. What one op writes is then still in the cache for the
// others.
//
//===----------------------------------------------------------------------===//

#include "BQToVector/Kernels.h"
#include "BQToVector/LoopNest.h"
#include "bq/Conversion/Passes.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Support/DebugStringHelper.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::bq {
#define GEN_PASS_DEF_VECTORIZELINALGPASS
#include "bq/Conversion/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

namespace {

/// How an op reaches a buffer.
struct Access {
  Access(Value buffer, bool byRow, bool writes);
  /// Whether the two may be reordered between different rows.
  bool commutesWith(const Access &other) const;

  /// The allocation, or null for one from outside the function.
  Value root;
  /// False if control flow or a call chose the buffer.
  bool isKnown;
  /// Each row touches only its own row of this view. Null if that is not so.
  Value rows;
  bool writes;
};

/// Ops that will become one kernel.
struct Group {
  /// Returns false, and changes nothing, if the op cannot follow row by row.
  bool tryToAdd(LoopNest nest);

  SmallVector<LoopNest> nests;
  SmallVector<Access> accesses;
  /// These stood between the ops, and must follow the kernel.
  SmallVector<Operation *> frees;
};

class Vectorizer {
public:
  Vectorizer(ModuleOp module, const VectorIsa &isa)
      : symbols(module), vectorBytes(isa.getLanes() * 4) {}

  void run(Block &block);

private:
  void replace(Group group);
  StringAttr buildKernel(func::FuncOp outlined);

  SymbolTable symbols;
  int64_t vectorBytes;
  /// By the text of their ops.
  llvm::StringMap<StringAttr> kernels;
};

struct VectorizeLinalg : bq::impl::VectorizeLinalgPassBase<VectorizeLinalg> {
  using Base::Base;
  void runOnOperation() override;
};

} // namespace

//===----------------------------------------------------------------------===//
// Grouping
//===----------------------------------------------------------------------===//

/// Whether row `r` of a view lies within row `r` of its source.
static bool keepsRows(Operation *view) {
  return llvm::TypeSwitch<Operation *, bool>(view)
      .Case([](memref::CastOp) { return true; })
      .Case<memref::CollapseShapeOp, memref::ExpandShapeOp>([](auto reshape) {
        auto groups = reshape.getReassociationIndices();
        return !groups.empty() && groups.front().size() == 1;
      })
      .Case([](memref::SubViewOp part) {
        return part.getType().getRank() > 0 &&
               part.getStaticOffsets()[0] == 0 &&
               part.getStaticStrides()[0] == 1 && !part.getDroppedDims()[0];
      })
      .Default(false);
}

Access::Access(Value buffer, bool byRow, bool writes)
    : rows(byRow ? buffer : nullptr), writes(writes) {
  while (auto view = buffer.getDefiningOp<ViewLikeOpInterface>()) {
    if (rows == buffer && keepsRows(view))
      rows = view.getViewSource();
    buffer = view.getViewSource();
  }
  Operation *source = buffer.getDefiningOp();
  if (isa_and_present<memref::AllocOp>(source))
    root = buffer;
  isKnown = source
                ? isa<memref::AllocOp, memref::GetGlobalOp, ArenaViewOp>(source)
                : isa<func::FuncOp>(buffer.getParentBlock()->getParentOp()) &&
                      buffer.getParentBlock()->isEntryBlock();
}

bool Access::commutesWith(const Access &other) const {
  return (!writes && !other.writes) ||
         (isKnown && other.isKnown && root != other.root) ||
         (rows && rows == other.rows);
}

bool Group::tryToAdd(LoopNest nest) {
  linalg::LinalgOp op = nest.op;
  SmallVector<Access> all = accesses;
  for (OpOperand &operand : op->getOpOperands()) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    if (isa<MemRefType>(operand.get().getType()))
      all.emplace_back(operand.get(),
                       map.getNumResults() > 0 && map.getDimPosition(0) == 0,
                       op.isDpsInit(&operand));
  }
  for (auto load : op.getBlock()->getOps<memref::LoadOp>()) {
    auto index = load.getIndices().empty()
                     ? nullptr
                     : load.getIndices()[0].getDefiningOp<linalg::IndexOp>();
    all.emplace_back(load.getMemRef(), index && index.getDim() == 0,
                     /*writes=*/false);
  }
  for (const Access &added : llvm::drop_begin(all, accesses.size()))
    for (const Access &earlier : accesses)
      if (!added.commutesWith(earlier))
        return false;
  nests.push_back(nest);
  accesses = std::move(all);
  return true;
}

void Vectorizer::run(Block &block) {
  // Beyond this, more ops would only make the checks above quadratic.
  constexpr size_t kMaxOps = 32;
  Group group;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    auto structured = dyn_cast<linalg::LinalgOp>(op);
    if (auto nest = structured ? LoopNest::get(structured) : std::nullopt) {
      if (group.nests.size() < kMaxOps && group.tryToAdd(*nest))
        continue;
      replace(std::exchange(group, {}));
      group.tryToAdd(*nest);
    } else if (isa<memref::DeallocOp>(op) && !group.nests.empty()) {
      group.frees.push_back(&op);
    } else if (!isMemoryEffectFree(&op) &&
               !isa<memref::AllocOp, cf::AssertOp>(op)) {
      replace(std::exchange(group, {}));
    }
  }
  replace(std::move(group));
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

StringAttr Vectorizer::buildKernel(func::FuncOp outlined) {
  // Fewer iterations than this are not worth waking a thread for.
  constexpr int64_t kWorkPerTask = 1 << 15;
  SmallVector<LoopNest> nests;
  int64_t work = 0;
  for (auto op : outlined.getOps<linalg::LinalgOp>())
    work += nests.emplace_back(*LoopNest::get(op)).getRowWork();
  int64_t rowsPerTask = llvm::divideCeilSigned(kWorkPerTask, work);

  KernelFunctions kernel{symbols, outlined.getLoc(), "bq.rows"};
  auto body = [&](Emitter &b, ValueRange arguments) {
    LoopNest::Values outside;
    for (auto [old, argument] : llvm::zip(outlined.getArguments(), arguments))
      outside[old] = b.wrap(argument);
    Val rows = b.index(0);
    for (const LoopNest &nest : nests)
      rows = max(rows, nest.getSize(b, outside, 0));
    auto emitRow = [&](Val row) {
      for (const LoopNest &nest : nests)
        b.when(row < nest.getSize(b, outside, 0),
               [&] { nest.emitRow(row, outside, vectorBytes); });
    };
    kernel.parallel("task", divideCeil(rows, b.index(rowsPerTask)),
                    [&](Val task) {
                      Val first = task * rowsPerTask;
                      b.loop(first, min(first + rowsPerTask, rows), 1, emitRow);
                    });
  };
  return kernel.addFunction("", outlined.getArgumentTypes(), body);
}

void Vectorizer::replace(Group group) {
  if (llvm::all_of(group.nests,
                   [](LoopNest nest) { return nest.op.getNumLoops() == 1; }))
    return;
  Operation *last = group.nests.back().op;
  OpBuilder builder(last->getContext());
  OwningOpRef<func::FuncOp> outlined = func::FuncOp::create(
      last->getLoc(), "rows", builder.getFunctionType({}, {}));
  builder.setInsertionPointToEnd(outlined->addEntryBlock());
  for (LoopNest nest : group.nests)
    builder.clone(*nest.op);
  func::ReturnOp::create(builder, last->getLoc());
  SmallVector<Value> arguments = isolate(*outlined);

  StringAttr &kernel = kernels[debugString(*outlined.get())];
  if (!kernel)
    kernel = buildKernel(*outlined);
  builder.setInsertionPoint(last);
  func::CallOp::create(builder, last->getLoc(), kernel, TypeRange(), arguments);
  for (Operation *free : group.frees)
    if (free->isBeforeInBlock(last))
      free->moveBefore(last);
  for (LoopNest nest : group.nests)
    nest.op->erase();
}

/// Otherwise each lane would be a call of the C library.
static LogicalResult approximateMath(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk([&](arith::ArithFastMathInterface op) {
    if (isa<math::ErfOp, math::ExpOp, math::TanhOp>(*op) &&
        isa<VectorType>(op->getResult(0).getType()) &&
        bitEnumContainsAll(op.getFastMathFlagsAttr().getValue(),
                           arith::FastMathFlags::afn))
      ops.push_back(op);
  });
  RewritePatternSet patterns(module.getContext());
  populateMathPolynomialApproximationPatterns(patterns,
                                              [](StringRef) { return true; });
  return applyOpPatternsGreedily(ops, std::move(patterns),
                                 GreedyRewriteConfig().setStrictness(
                                     GreedyRewriteStrictness::ExistingOps));
}

void VectorizeLinalg::runOnOperation() {
  ModuleOp module = getOperation();
  llvm::Expected<CpuTarget> cpu = CpuTarget::get(target);
  if (!cpu) {
    emitError(module.getLoc()) << toString(cpu.takeError());
    return signalPassFailure();
  }
  // A private function may be a task, which cannot start others.
  SetVector<Block *> blocks;
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic())
      function.walk<WalkOrder::PreOrder>([&](linalg::LinalgOp op) {
        blocks.insert(op->getBlock());
        return WalkResult::skip();
      });
  Vectorizer vectorizer(module, *VectorIsa::get(*cpu));
  for (Block *block : blocks)
    vectorizer.run(*block);
  if (failed(approximateMath(module)))
    signalPassFailure();
}
