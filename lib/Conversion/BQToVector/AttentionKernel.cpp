//===- AttentionKernel.cpp - Splits attention into tasks ------------------===//

#include "BQToVector/AttentionTask.h"
#include "BQToVector/Exponential.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::bq;

AttentionProblem::AttentionProblem(const CachePanel &panel, const Attention &op,
                                   Emitter &b)
    : panel(panel), op(op), b(b), isa(panel.keys.kernel.isa),
      lanes(isa.getLanes()), wordBytes(lanes * 4),
      keys(isa, panel.keys.kernel.layout, op.precision),
      values(isa, panel.values.kernel.layout, op.precision),
      queryHeads(cast<MemRefType>(op.query.getType()).getDimSize(2)),
      group(queryHeads / op.cache.type.getHeads()),
      batch(b.emit<memref::DimOp>(op.query, 0)),
      queries(b.emit<memref::DimOp>(op.query, 1)) {}

void AttentionProblem::forEachColumn(function_ref<void(Val)> body) const {
  b.loop(b.index(0), b.index(panel.values.storage.getSize()), lanes, body);
}

int64_t AttentionProblem::getPartialBytes() const {
  return (2 + llvm::divideCeilSigned(panel.values.storage.getSize(), lanes)) *
         wordBytes;
}

Address AttentionProblem::getPartial(Val index, Val partition) const {
  return {partials, (index * partitions + partition) * getPartialBytes()};
}

void AttentionProblem::finishRow(Val index,
                                 const PartialSoftmax &softmax) const {
  Val head = index % queryHeads;
  auto load = [&](Value perHead) {
    return b.emit<memref::LoadOp>(perHead, Value(head)).broadcast(lanes);
  };
  Val greatest = softmax.greatest, weight = softmax.weight;
  Val factor = op.valueScales ? load(op.valueScales) : weight.like(1);
  if (op.sinks) {
    greatest = max(load(op.sinks), greatest);
    Val decay = expOfNonPositive(isa, softmax.greatest - greatest);
    weight = weight * decay + expOfNonPositive(isa, load(op.sinks) - greatest);
    factor = factor * decay;
  }
  factor = factor / weight;

  Matrix output = getHeadRows(b, op.output);
  Val seesNothing = isEqual(softmax.weight, weight.like(0));
  forEachColumn([&](Val column) {
    output.store(index, column,
                 select(seesNothing, weight.like(0),
                        softmax.getWeightedValues(column) * factor));
  });
  if (!op.logSumExp)
    return;
  Val token = index / queryHeads;
  Val log = b.emit<math::LogOp>(Value(b.emit<vector::ExtractOp>(weight, 0)));
  memref::StoreOp::create(b, b.emit<vector::ExtractOp>(greatest, 0) + log,
                          op.logSumExp,
                          ValueRange{token / queries, token % queries, head});
}

static void mergePartitions(const AttentionProblem &problem, Val index) {
  Emitter &b = problem.b;
  auto load = [&](Val partition, Val offset) {
    return (problem.getPartial(index, partition) + offset)
        .load(b.f32, problem.lanes);
  };
  auto fold = [&](Val initial, function_ref<Val(Val, Val)> combine) {
    return b.loop(
        b.index(0), problem.partitions, 1, initial,
        [&](Val partition, Emitter::Carried soFar) -> Emitter::Carried {
          return {combine(partition, soFar[0])};
        })[0];
  };
  Val zero = b.index(0);
  Val greatest = fold(load(zero, zero), [&](Val partition, Val soFar) {
    return max(load(partition, zero), soFar);
  });
  // Each partition's greatest logit gives way to the factor for its sums.
  b.repeat(problem.partitions, [&](Val partition) {
    problem.getPartial(index, partition)
        .store(expOfNonPositive(problem.isa, load(partition, zero) - greatest));
  });
  auto sum = [&](Val offset) {
    return fold(greatest.like(0), [&](Val partition, Val soFar) {
      return problem.isa.multiplyAdd(load(partition, zero),
                                     load(partition, offset), soFar);
    });
  };
  problem.finishRow(
      index, {greatest, sum(b.index(problem.wordBytes)), [&](Val column) {
                return sum(column * 4 + 2 * problem.wordBytes);
              }});
}

/// Partitions make up for having too few tasks. Their number depends on the
/// sizes alone, so results do not depend on the threads.
static Val countPartitions(const AttentionProblem &problem, Val tasks,
                           Val rowsPerTask) {
  constexpr int64_t kWantedTasks = 64, kMinKeys = 1024;
  // A short context is split too if its rows are many or wide, into fewer
  // tasks.
  constexpr int64_t kFewTasks = 4, kMinProducts = 1 << 19;
  Emitter &b = problem.b;
  Val longest = getGreatestOfSpans(problem.op.cache.spans, problem.batch,
                                   std::mem_fn(&Span::getCount));
  auto split = [&](int64_t wanted, Val most) {
    return min(divideCeil(b.index(wanted), tasks), most);
  };
  CacheType type = problem.op.cache.type;
  Val products = longest * rowsPerTask *
                 (type.getKeys().getSize() + type.getValues().getSize());
  return max(max(split(kWantedTasks, longest / kMinKeys),
                 split(kFewTasks, products / kMinProducts)),
             b.index(1));
}

void bq::emitAttention(const CachePanel &panel, const Attention &op,
                       Emitter &b) {
  AttentionProblem problem(panel, op, b);
  const Kernel &kernel = panel.keys.kernel;
  AttentionSchedule streaming = getStreamingSchedule(problem);
  std::optional<AttentionSchedule> staged = getStagedSchedule(problem);

  Val rows = problem.queries * problem.group;
  Val allRows = problem.batch * problem.queries * problem.queryHeads;
  // Staging pays once the rows fill more than half of its vectors.
  int64_t fewRows = problem.isa.getAttentionTile().strips * problem.lanes / 2;
  Val isStaged = b.index(std::max(fewRows, streaming.blockRows)) < rows;
  Val blockRows = b.index(streaming.blockRows);
  if (staged)
    blockRows = select(isStaged, b.index(staged->blockRows), blockRows);

  b.when(b.index(0) < allRows, [&] {
    Val blocks =
        problem.batch * op.cache.type.getHeads() * divideCeil(rows, blockRows);
    problem.partitions = countPartitions(problem, blocks, min(rows, blockRows));
    Val mergedRows = select(problem.partitions < 2, b.index(0), allRows);
    problem.partials = allocateScratch(b.i8, mergedRows * problem.partitions *
                                                 problem.getPartialBytes());

    auto run = [&](const AttentionSchedule &schedule) {
      kernel.parallel(schedule.name, blocks * problem.partitions,
                      schedule.emitTask);
    };
    if (staged)
      b.when(isStaged, [&] { run(*staged); }, [&] { run(streaming); });
    else
      run(streaming);

    // Fewer rows than this are not worth waking a thread for.
    constexpr int64_t kRowsPerMerge = 32;
    kernel.parallel("merge", divideCeil(mergedRows, b.index(kRowsPerMerge)),
                    [&](Val task) {
                      Val first = task * kRowsPerMerge;
                      b.loop(first, min(first + kRowsPerMerge, allRows), 1,
                             [&](Val row) { mergePartitions(problem, row); });
                    });
  });
}
