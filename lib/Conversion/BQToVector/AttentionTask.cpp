//===- AttentionTask.cpp - What attention's schedules share ---------------===//

#include "BQToVector/AttentionTask.h"

#include "BQToVector/Exponential.h"
#include "Emit/Numbers.h"
#include "Emit/Rounding.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;
using namespace mlir::bq;

AttentionTask::AttentionTask(const AttentionProblem &problem, int64_t blockRows,
                             Val task)
    : problem(problem), op(problem.op), isa(problem.isa), b(problem.b),
      lanes(problem.lanes), wordBytes(problem.wordBytes), blockRows(blockRows) {
  Val rows = problem.queries * problem.group;
  auto takeDigit = [&](Val base) {
    Val digit = task % base;
    task = task / base;
    return digit;
  };
  firstRow = takeDigit(divideCeil(rows, b.index(blockRows))) * blockRows;
  rowCount = min(rows - firstRow, blockRows);
  partition = takeDigit(problem.partitions);
  head = takeDigit(b.index(op.cache.type.getHeads()));
  sequenceInBatch = task;
  span = Span::load(op.cache.spans, sequenceInBatch);

  blockBegin = getVisibleKeys(b.index(0)).first;
  blockEnd = getVisibleKeys(rowCount - 1).second;
  Val first = blockBegin / kPanelRows * kPanelRows;
  blockEnd = select(blockBegin < blockEnd, blockEnd, first);
  Val share = divideCeil(blockEnd - first, problem.partitions * kPanelRows) *
              kPanelRows;
  begin = first + partition * share;
  end = min(begin + share, blockEnd);

  facts = Address::allocateOnStack(b, kRowFacts * blockRows * 4);
  b.repeat(b.index(blockRows), [&](Val row) { storeFacts(row); });
}

//===----------------------------------------------------------------------===//
// Rows
//===----------------------------------------------------------------------===//

AttentionTask::Row AttentionTask::getRow(Val row) const {
  Val number = firstRow + min(row, rowCount - 1);
  return {number / problem.group,
          head * problem.group + number % problem.group};
}

Val AttentionTask::getIndex(Val row) const {
  Row place = getRow(row);
  return (sequenceInBatch * problem.queries + place.query) *
             problem.queryHeads +
         place.head;
}

/// Negative where there are more queries than tokens.
Val AttentionTask::getPosition(Val row) const {
  return span.length - problem.queries + getRow(row).query;
}

/// Both ends only grow from row to row, and the second may precede the first.
std::pair<Val, Val> AttentionTask::getVisibleKeys(Val row) const {
  Val position = getPosition(row);
  int64_t ahead = op.causal ? 1 : op.window;
  return {op.window ? max(span.begin, position - (op.window - 1)) : span.begin,
          ahead ? min(span.end, position + ahead) : span.end};
}

void AttentionTask::storeFacts(Val row) const {
  Value queryHead = getRow(row).head;
  getFact(Scale, row).store(b.emit<memref::LoadOp>(op.scales, queryHead));
  if (op.slopes)
    getFact(Slope, row).store(b.emit<memref::LoadOp>(op.slopes, queryHead));
  getFact(Position, row).store(getPosition(row).to(b.i32));
  auto [first, last] = getVisibleKeys(row);
  first = max(first, begin);
  getFact(Begin, row).store(first.to(b.i32));
  getFact(End, row).store(max(first, min(last, end)).to(b.i32));
}

void AttentionTask::storeQuery(Val row, Val step, Address record) const {
  problem.keys.storeActivations(
      widenToF32(getHeadRows(b, op.query)
                     .load(getIndex(row), step * kStepColumns, kStepColumns)),
      record);
}

void AttentionTask::storeResult(Val row, const PartialSoftmax &softmax) const {
  Val index = getIndex(row);
  b.when(
      problem.partitions < 2, [&] { problem.finishRow(index, softmax); },
      [&] {
        Address partial = problem.getPartial(index, partition);
        partial.store(softmax.greatest);
        (partial + wordBytes).store(softmax.weight);
        problem.forEachColumn([&](Val column) {
          (partial + 2 * wordBytes + column * 4)
              .store(softmax.getWeightedValues(column));
        });
      });
}

//===----------------------------------------------------------------------===//
// Logits
//===----------------------------------------------------------------------===//

Val AttentionTask::getLogits(Val dots, Val row, Val key, Address addend) const {
  auto get = [&](RowFact fact, Type type) {
    return llvm::isa<VectorType>(key.getType())
               ? getFact(fact, row).loadScalar(type)
               : getFact(fact, row).load(type, lanes);
  };
  Val x = dots * get(Scale, b.f32), hidden = splat(-INFINITY);
  if (op.softcap != 0)
    x = tanh(isa, x * splat(1 / double(op.softcap))) * splat(op.softcap);
  if (hasAddends())
    x = select(isEqual(load(addend), hidden), hidden, x + load(addend));
  if (op.slopes) {
    Val distance = (get(Position, b.i32) - key).to(b.f32);
    x = x - get(Slope, b.f32) * getMagnitudeBits(distance).as(b.f32);
  }
  return select(isWithin(key, get(Begin, b.i32), get(End, b.i32)), x, hidden);
}

Val AttentionTask::getVisibility(Val logits) const {
  Val bits = logits.as(b.i32);
  return select(isEqual(bits, splat(-INFINITY).as(b.i32)), bits.like(0),
                bits.like(-1));
}

/// Reads a vector of a mask or a bias, with zeros past the end of its row.
Val AttentionTask::loadPerLogit(Value buffer, Val row, Val key) const {
  auto type = cast<MemRefType>(buffer.getType());
  Row place = getRow(row);
  auto indices = llvm::to_vector_of<Value>(
      locateLogit(buffer, {sequenceInBatch, place.head, place.query, key}));

  auto vector = VectorType::get(lanes, type.getElementType());
  Val left = b.emit<memref::DimOp>(buffer, 3) - key;
  return b.choose(
      left < lanes,
      [&]() -> Emitter::Carried {
        Val mask = b.emit<vector::CreateMaskOp>(vector.clone(b.getI1Type()),
                                                Value(left));
        return {b.emit<vector::MaskedLoadOp>(vector, buffer, indices, mask,
                                             b.constant(vector, 0))};
      },
      [&]() -> Emitter::Carried {
        return {b.emit<vector::LoadOp>(vector, buffer, indices)};
      })[0];
}

/// A buffer has a byte for each i1, where a vector would have a bit. The two
/// buffer types are one in LLVM, so the cast vanishes.
static Value viewAsBytes(Emitter &b, Value mask) {
  return UnrealizedConversionCastOp::create(
             b, Type(cast<MemRefType>(mask.getType()).clone(b.i8)), mask)
      .getResult(0);
}

Val AttentionTask::storeAddends(Val firstRow, int64_t rows, Val firstKey,
                                Val strips, Address matrix,
                                int64_t rowBytes) const {
  Value mask = op.mask ? viewAsBytes(b, op.mask) : nullptr;
  Val hidden = splat(-INFINITY);
  auto store = [&](Val row, Val strip) {
    Val key = firstKey + strip * lanes;
    Val addend = op.bias
                     ? widenToF32(loadPerLogit(op.bias, firstRow + row, key))
                     : splat(0);
    if (mask) {
      Val bits = loadPerLogit(mask, firstRow + row, key).to(b.i32) & 1;
      addend = select(isEqual(bits, bits.like(0)), hidden, addend);
    }
    (matrix + row * rowBytes + strip * wordBytes).store(addend);
    return addend.as(b.i32) ^ hidden.as(b.i32);
  };

  Val differences =
      b.loop(b.index(0), b.index(rows), 1, hidden.as(b.i32).like(0),
             [&](Val row, const Emitter::Carried &before) {
               return b.loop(
                   b.index(0), strips, 1, before,
                   [&](Val strip, Emitter::Carried soFar) -> Emitter::Carried {
                     return {soFar[0] | store(row, strip)};
                   });
             })[0];
  Val any = b.emit<vector::ReductionOp>(vector::CombiningKind::OR, differences);
  return (any < 0) | (any.like(0) < any);
}

//===----------------------------------------------------------------------===//
// Tokens
//===----------------------------------------------------------------------===//

AttentionTask::Strip AttentionTask::locateStrip(Val key) const {
  return {problem.panel.locate(op.cache, span.sequence, head, key / kPanelRows),
          lanes == kPanelRows ? b.index(0) : key % kPanelRows};
}

StepReader &AttentionTask::read(const PanelPart &part, const Strip &strip,
                                Val step) {
  return readers.emplace_back(part.kernel,
                              part.getStep(strip.panel, strip.token, step));
}
