//===- AttentionTask.h - What attention's schedules share -------*- C++ -*-===//
//
// A "row" is one query head at one position. The rows that read one head of the
// cache are numbered by position, and then by head. A task has a block of those
// rows and a partition of their keys, and goes through the keys a tile at a
// time. For each row it keeps the greatest logit so far, and two sums that are
// relative to that: of the softmax's weights, and of the weighted values.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_CONVERSION_BQTOVECTOR_ATTENTIONTASK_H
#define BQ_LIB_CONVERSION_BQTOVECTOR_ATTENTIONTASK_H

#include "BQToVector/CachePanel.h"
#include "BQToVector/FloatProduct.h"

#include <cfloat>
#include <deque>

namespace mlir::bq {

/// A row's softmax over some of its keys. The first two are f32 vectors whose
/// lanes are all equal.
struct PartialSoftmax {
  Val greatest, weight;
  std::function<Val(Val column)> getWeightedValues;
};

/// What the tasks of one op share.
struct AttentionProblem {
  AttentionProblem(const CachePanel &panel, const Attention &op, Emitter &b);

  /// Normalizes a row that has seen all its keys. `index` counts all rows, in
  /// the order of the query.
  void finishRow(Val index, const PartialSoftmax &softmax) const;
  /// Visits the first column of each vector of an output row.
  void forEachColumn(function_ref<void(Val)> body) const;
  /// Where a partition's `PartialSoftmax` waits for the merge: a word for each
  /// of its vectors.
  Address getPartial(Val index, Val partition) const;
  int64_t getPartialBytes() const;

  const CachePanel &panel;
  const Attention &op;
  Emitter &b;
  const VectorIsa &isa;
  int64_t lanes, wordBytes;
  FloatProduct keys, values;
  int64_t queryHeads, group;
  Val batch, queries;

  Val partitions;
  Value partials;
};

class AttentionTask {
public:
  /// Consecutive tasks go through the blocks of rows, the partitions, the heads
  /// and the sequences, in that order.
  AttentionTask(const AttentionProblem &problem, int64_t blockRows, Val task);

protected:
  /// Below any finite logit, and yet safe to subtract.
  static constexpr float kNoLogit = -FLT_MAX;

  /// What the logits of a row need. Loaded for one row or for a vector of them.
  enum RowFact : uint8_t { Scale, Slope, Position, Begin, End, kRowFacts };
  Address getFact(RowFact fact, Val row) const {
    return facts + (row + fact * blockRows) * 4;
  }

  /// Here and below, rows count from the block's first. Those past the last
  /// real one repeat it.
  void storeQuery(Val row, Val step, Address record) const;

  /// Turns dot products into logits, which are -infinity for hidden keys.
  /// Either `key` is a vector, or the lanes are rows. If there is a mask or a
  /// bias, `addend` is where a vector of what `storeAddends` gave lies.
  Val getLogits(Val dots, Val row, Val key, Address addend) const;

  /// All ones where a logit is not that of a hidden key. A weight of zero does
  /// not hide a value that is NaN or infinite, so this must clear it.
  Val getVisibility(Val logits) const;

  bool hasAddends() const { return op.mask || op.bias; }
  /// Writes the bias, or -infinity where the mask hides a key, as a matrix with
  /// a row for each row. Returns whether any key is left visible.
  Val storeAddends(Val firstRow, int64_t rows, Val firstKey, Val strips,
                   Address matrix, int64_t rowBytes) const;

  /// A strip is a vector of tokens, starting at a multiple of its length.
  struct Strip {
    Address panel;
    Val token;
  };
  Strip locateStrip(Val key) const;
  StepReader &read(const PanelPart &part, const Strip &strip, Val step);

  void storeResult(Val row, const PartialSoftmax &softmax) const;

  Val splat(double value) const {
    return b.constant(b.f32, value).broadcast(lanes);
  }
  Val load(Address address) const { return address.load(b.f32, lanes); }

  const AttentionProblem &problem;
  const Attention &op;
  const VectorIsa &isa;
  Emitter &b;
  int64_t lanes, wordBytes, blockRows;

  Val sequenceInBatch, head, partition;
  Span span;
  /// The block's first row, and how many of its rows are real.
  Val firstRow, rowCount;
  /// The keys that any row of the block sees.
  Val blockBegin, blockEnd;
  /// The partition's part of those. `begin` is rounded down to a panel.
  Val begin, end;

private:
  struct Row {
    Val query, head;
  };
  Row getRow(Val row) const;
  Val getIndex(Val row) const;
  Val getPosition(Val row) const;
  std::pair<Val, Val> getVisibleKeys(Val row) const;
  void storeFacts(Val row) const;
  Val loadPerLogit(Value buffer, Val row, Val key) const;

  Address facts;
  std::deque<StepReader> readers;
};

/// One way to compute attention.
struct AttentionSchedule {
  StringRef name;
  int64_t blockRows;
  std::function<void(Val task)> emitTask;
};

/// For few rows: tokens lie across the lanes, and are decoded in registers.
AttentionSchedule getStreamingSchedule(const AttentionProblem &problem);

/// For many: rows lie across the lanes, and share tiles of decoded tokens.
/// Fails if heads are too large for a task's stack.
std::optional<AttentionSchedule>
getStagedSchedule(const AttentionProblem &problem);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOVECTOR_ATTENTIONTASK_H
