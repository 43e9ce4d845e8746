//===- AttentionTile.cpp - A workgroup's part of attention ----------------===//

#include "BQToGPU/AttentionTile.h"

#include "Emit/Numbers.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace mlir::bq;

//===----------------------------------------------------------------------===//
// The softmax
//===----------------------------------------------------------------------===//

static bool hasPlainLogits(const Attention &attention) {
  return attention.precision == Precision::BF16 && !attention.bias &&
         !attention.slopes && attention.softcap == 0;
}

Softmax::Softmax(const GpuIsa &isa, const Attention &attention)
    : unit(hasPlainLogits(attention) ? std::numbers::log2e : 1), isa(isa) {}

Val Softmax::getOrigin(Val peak) {
  return select(isEqual(peak, peak.like(-INFINITY)), peak.like(0), peak);
}

Val Softmax::weigh(Val logit, Val origin) const {
  return isa.exp2((logit - origin) * logit.like(std::numbers::log2e / unit));
}

Partial Softmax::getEmpty(Emitter &b, int64_t columns) {
  Val zero = b.constant(b.f32, 0);
  return {zero.like(-INFINITY), zero, Registers(columns, zero)};
}

Partial Softmax::merge(const Partial &lhs, const Partial &rhs) const {
  Val peak = maxNumber(lhs.peak, rhs.peak), origin = getOrigin(peak);
  Val left = weigh(lhs.peak, origin), right = weigh(rhs.peak, origin);
  Partial merged{peak, multiplyAdd(lhs.total, left, rhs.total * right), {}};
  for (auto [first, second] : llvm::zip(lhs.values, rhs.values))
    merged.values.push_back(multiplyAdd(first, left, second * right));
  return merged;
}

Partial Softmax::mergeAll(Val begin, Val end, int64_t step, int64_t columns,
                          function_ref<Partial(Val)> get) const {
  Emitter &b = begin.getEmitter();
  return Partial::fromRegisters(b.loop(
      begin, end, step, getEmpty(b, columns).toRegisters(),
      [&](Val index, const Registers &soFar) {
        return merge(Partial::fromRegisters(soFar), get(index)).toRegisters();
      }));
}

//===----------------------------------------------------------------------===//
// Results
//===----------------------------------------------------------------------===//

int64_t AttentionPlan::getHeads() const {
  return cast<MemRefType>(attention.query.getType()).getDimSize(2);
}

/// A row of the partial results has the values of whole slices, and then the
/// peak and the total.
static int64_t getValueColumns(const AttentionPlan &plan) {
  return plan.getSlices() * AttentionPlan::kSliceColumns;
}

/// Here and below, `place` is a sequence, a query and a head.
static FloatRow getOutput(const AttentionPlan &plan, ArrayRef<Val> place) {
  return {plan.attention.output, SmallVector<Val, 4>(place),
          getValueColumns(plan)};
}

static FloatRow getPartials(const AttentionPlan &plan, Value partials,
                            Val split, ArrayRef<Val> place) {
  return {partials,
          {split, place[0], place[1], place[2]},
          getValueColumns(plan) + 2};
}

static void storeOutput(const AttentionPlan &plan, ArrayRef<Val> place,
                        Val column, Partial partial) {
  const Attention &attention = plan.attention;
  Emitter &b = column.getEmitter();
  Softmax softmax(plan.isa, attention);
  Val zero = b.constant(b.f32, 0), factor = zero.like(1);
  if (attention.sinks) {
    Partial sink = Softmax::getEmpty(b, std::ssize(partial.values));
    sink.peak = loadAt(attention.sinks, place[2]) * zero.like(softmax.unit);
    sink.total = factor;
    partial = softmax.merge(partial, sink);
  }
  if (attention.logSumExp)
    b.when(isEqual(column, b.index(0)), [&] {
      storeAt(partial.peak * zero.like(1 / softmax.unit) +
                  b.emit<math::LogOp>(Value(partial.total)),
              attention.logSumExp, place);
    });
  if (attention.valueScales)
    factor = loadAt(attention.valueScales, place[2]);
  factor = factor / partial.total;
  for (Val &x : partial.values)
    x = select(isEqual(partial.total, zero), zero, x * factor);
  getOutput(plan, place).store(column, partial.values);
}

static void mergeSplits(const AttentionPlan &plan, Value partials, Val splits) {
  constexpr int64_t kRun = 4;
  Emitter &b = splits.getEmitter();
  Softmax softmax(plan.isa, plan.attention);
  int64_t runs =
      llvm::divideCeilSigned(plan.panels.values.storage.getSize(), kRun);
  Val queries = b.emit<memref::DimOp>(plan.attention.query, 1);
  Val count = b.emit<memref::DimOp>(plan.attention.query, 0) * queries *
              (plan.getHeads() * runs);
  launchQuads(plan.isa, "merge_splits", count, [&](Val index, Val quarter) {
    Digits digits(index);
    Val column = digits.take(runs) * kRun, head = digits.take(plan.getHeads());
    Val query = digits.take(queries);
    Registers place{digits.takeRest(), query, head};
    Partial merged =
        softmax.mergeAll(quarter, splits, kQuadSize, kRun, [&](Val split) {
          FloatRow row = getPartials(plan, partials, split, place);
          Registers sums = row.load(b.index(getValueColumns(plan)), 2);
          return Partial{sums[0], sums[1], row.load(column, kRun)};
        });
    for (int32_t mask : {1, 2})
      merged = softmax.merge(merged, Partial::fromRegisters(llvm::map_to_vector(
                                         merged.toRegisters(), [&](Val x) {
                                           return plan.isa.exchange(x, mask);
                                         })));
    b.when(isEqual(quarter, b.index(0)),
           [&] { storeOutput(plan, place, column, merged); });
  });
}

//===----------------------------------------------------------------------===//
// Tiles
//===----------------------------------------------------------------------===//

AttentionTile::AttentionTile(const AttentionPlan &plan,
                             const GpuAttentionSchedule &schedule,
                             const Thread &thread, Val splits, Value partials)
    : plan(plan), schedule(schedule), thread(thread), b(splits.getEmitter()),
      softmax(plan.isa, plan.attention), splits(splits), partials(partials) {
  const Attention &attention = plan.attention;
  Digits group(thread.group);
  split = group.take(splits);
  firstStep = group.take(plan.getSlices()) *
              (AttentionPlan::kSliceColumns / kStepColumns);
  sourceHead = group.take(attention.cache.type.getHeads());
  sequence = group.take(b.emit<memref::DimOp>(attention.query, 0));
  queries = b.emit<memref::DimOp>(attention.query, 1);
  // Later queries see more keys, so they start first.
  firstRow = (divideCeil(queries * plan.getGroupSize(), schedule.rows) - 1 -
              group.takeRest()) *
             schedule.rows;
  span = plan.spans.get(sequence);

  Type index = b.getIndexType();
  Row top = getRow(b.index(0)), bottom = getRow(b.index(schedule.rows - 1));
  commonBegin = bottom.begin;
  commonEnd = top.end;
  Val first = top.begin.to(index) / kPanelRows * kPanelRows;
  Val last = bottom.end.to(index);
  Val turns = select(span.begin < span.end,
                     divideCeil(max(last - first, b.index(0)), schedule.keys),
                     b.index(0));
  begin = first + split * turns / splits * schedule.keys;
  end = min(first + (split + 1) * turns / splits * schedule.keys, last);
}

AttentionTile::Row AttentionTile::getRow(Val index) const {
  const Attention &attention = plan.attention;
  Val count = queries * plan.getGroupSize();
  Val number = min(firstRow + index, count - 1);
  Val query = number / plan.getGroupSize();
  Val head = sourceHead * plan.getGroupSize() + number % plan.getGroupSize();
  Val position = span.length - queries + query;
  Val first = span.begin, last = span.end;
  if (attention.window) {
    first = max(first, position - (attention.window - 1));
    last = min(last, position + attention.window);
  }
  if (attention.causal)
    last = min(last, position + 1);
  Val scale = loadAt(attention.scales, head);
  return {firstRow + index < count,
          query,
          head,
          scale * scale.like(softmax.unit),
          position.to(b.i32),
          first.to(b.i32),
          max(last, b.index(0)).to(b.i32)};
}

Registers AttentionTile::loadQuery(const Row &row, Val column) const {
  return FloatRow{plan.attention.query,
                  {sequence, row.query, row.head},
                  plan.panels.keys.steps * kStepColumns}
      .load(column, kOctetColumns);
}

Bytes AttentionTile::locate(Val key) const {
  return plan.panels.locate(plan.attention.cache, sequence, span, sourceHead,
                            min(key, span.end - 1) / kPanelRows);
}

Val AttentionTile::isInSpan(Val key) const {
  return isBelow(key - span.begin.to(b.i32), (span.end - span.begin).to(b.i32));
}

Val AttentionTile::areSeenByAll(Val first, int64_t count) const {
  if (plan.attention.mask || plan.attention.bias)
    return b.constant(b.getI1Type(), 0);
  return (commonBegin < first + 1) & (first + (count - 1) < commonEnd);
}

Val AttentionTile::loadPerLogit(Value buffer, const Row &row, Val key) const {
  Val inSpan = min(key.to(b.getIndexType()), span.end - 1);
  return loadAt(buffer,
                locateLogit(buffer, {sequence, row.head, row.query, inSpan}));
}

Val AttentionTile::getLogit(const Row &row, Val key, Val product) const {
  const Attention &attention = plan.attention;
  Val x = product * row.scale, hidden = x.like(-INFINITY);
  if (attention.softcap != 0)
    x = x.like(attention.softcap) *
        b.emit<math::TanhOp>(Value(x * x.like(1 / double(attention.softcap))));
  if (attention.bias) {
    Val bias = widenToF32(loadPerLogit(attention.bias, row, key));
    x = select(isEqual(bias, hidden), hidden, x + bias);
  }
  if (attention.slopes)
    x = x - loadAt(attention.slopes, row.head) *
                b.emit<math::AbsFOp>(Value((row.position - key).to(b.f32)));
  if (attention.mask)
    x = select(loadPerLogit(attention.mask, row, key), x, hidden);
  return x;
}

Val AttentionTile::hideOutside(const Row &row, Val key, Val logit) {
  return select(
      isBelow(key - row.begin, max(row.end - row.begin, row.end.like(0))),
      logit, logit.like(-INFINITY));
}

void AttentionTile::store(const Row &row, Val column,
                          const Partial &partial) const {
  column = firstStep * kStepColumns + column;
  Registers place{sequence, row.query, row.head};
  auto storePartial = [&] {
    FloatRow target = getPartials(plan, partials, split, place);
    target.store(column, partial.values);
    b.when(isEqual(column, b.index(0)), [&] {
      target.store(b.index(getValueColumns(plan)),
                   {partial.peak, partial.total});
    });
  };
  b.when(row.isReal, [&] {
    b.when(
        splits < 2, [&] { storeOutput(plan, place, column, partial); },
        storePartial);
  });
}

void AttentionTile::overwrite(const Row &row, Val column, Val value) const {
  const Attention &attention = plan.attention;
  column = firstStep * kStepColumns + column;
  Registers place{sequence, row.query, row.head};
  b.when(
      splits < 2,
      [&] {
        getOutput(plan, place)
            .store(column, attention.valueScales
                               ? value * loadAt(attention.valueScales, row.head)
                               : value);
      },
      [&] { getPartials(plan, partials, split, place).store(column, value); });
}

//===----------------------------------------------------------------------===//
// The host
//===----------------------------------------------------------------------===//

static void run(const AttentionPlan &plan, const GpuAttentionSchedule &schedule,
                Val longest) {
  Emitter &b = longest.getEmitter();
  const Attention &attention = plan.attention;
  Val batch = b.emit<memref::DimOp>(attention.query, 0);
  Val queries = b.emit<memref::DimOp>(attention.query, 1);
  Val groups = batch * (attention.cache.type.getHeads() * plan.getSlices()) *
               divideCeil(queries * plan.getGroupSize(), schedule.rows);
  // Splits only fill the device, which bounds their memory.
  Val room = b.index(plan.isa.target.multiprocessors * schedule.occupancy);
  Val splits =
      max(min(room / groups, longest / (2 * schedule.keys)), b.index(1));
  constexpr int64_t kDynamic = ShapedType::kDynamic;
  Value partials = allocateBuffer(
      b,
      {kDynamic, kDynamic, kDynamic, plan.getHeads(),
       getValueColumns(plan) + 4},
      b.f32, {select(splits < 2, b.index(0), splits), batch, queries});

  launch(Generator::getName(schedule.name,
                            attention.cache.type.getKeys().getFormat()),
         {groups * splits, schedule.threads, schedule.sharedBytes,
          schedule.occupancy},
         [&](const Thread &thread) {
           plan.isa.awaitInputs(b);
           schedule.emit(
               AttentionTile(plan, schedule, thread, splits, partials));
         });
  b.when(b.index(1) < splits, [&] { mergeSplits(plan, partials, splits); });
}

void bq::emitAttention(Generator &generator, Emitter &b,
                       const Attention &attention, const Spans &spans,
                       Val longest) {
  AttentionPlan plan{
      generator.isa, attention, spans, {generator, attention.cache.type}};
  AttentionSchedules schedules =
      plan.isa.getMatrixUnit() && attention.precision == Precision::BF16
          ? getMatrixSchedules(plan)
          : getFloatSchedules(plan);
  Val rows = b.emit<memref::DimOp>(attention.query, 1) * plan.getGroupSize();
  int64_t covered = 0;
  for (const std::unique_ptr<GpuAttentionSchedule> &schedule : schedules) {
    Val isChosen = b.index(covered) < rows;
    if (schedule != schedules.back())
      isChosen = isChosen & (rows < schedule->limit + 1);
    b.when(isChosen, [&] { run(plan, *schedule, longest); });
    covered = schedule->limit;
  }
}
