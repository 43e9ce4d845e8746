//===- AttentionTile.h - A workgroup's part of attention --------*- C++ -*-===//
//
// A *row* is one head of one query. A workgroup takes a tile of the rows that
// share a head of the cache, one split of the keys that they see, and a slice
// of the values' columns. It gives a `Partial` for each row, and if there are
// several splits, another kernel merges those.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_CONVERSION_BQTOGPU_ATTENTIONTILE_H
#define BQ_LIB_CONVERSION_BQTOGPU_ATTENTIONTILE_H

#include "BQToGPU/Caches.h"

namespace mlir::bq {

/// Attention over some of the keys: the greatest logit, and the sums of the
/// weights and the weighted values, where that logit's weight is one.
struct Partial {
  static Partial fromRegisters(ArrayRef<Val> registers) {
    return {registers[0], registers[1], Registers(registers.drop_front(2))};
  }
  Registers toRegisters() const {
    Registers registers{peak, total};
    registers.append(values);
    return registers;
  }

  Val peak, total;
  Registers values;
};

/// The arithmetic of the softmax.
class Softmax {
public:
  Softmax(const GpuIsa &isa, const Attention &attention);

  /// What to take from logits, given the greatest: it, if that is finite.
  static Val getOrigin(Val peak);
  Val weigh(Val logit, Val origin) const;

  static Partial getEmpty(Emitter &b, int64_t columns);
  Partial merge(const Partial &lhs, const Partial &rhs) const;
  /// Merges what `get` gives for every `step`th index from `begin` to `end`.
  Partial mergeAll(Val begin, Val end, int64_t step, int64_t columns,
                   function_ref<Partial(Val)> get) const;

  /// Logits are kept times this. With log2(e), a weight costs a multiply less.
  const double unit;

private:
  const GpuIsa &isa;
};

struct AttentionPlan {
  static constexpr int64_t kSliceColumns = 128;

  int64_t getHeads() const;
  int64_t getGroupSize() const {
    return getHeads() / attention.cache.type.getHeads();
  }
  int64_t getSlices() const {
    return llvm::divideCeilSigned(panels.values.storage.getSize(),
                                  kSliceColumns);
  }

  const GpuIsa &isa;
  const Attention &attention;
  const Spans &spans;
  CachePanels panels;
};

class AttentionTile;

/// How a kernel goes through its tile.
class GpuAttentionSchedule {
public:
  virtual ~GpuAttentionSchedule() = default;
  virtual void emit(const AttentionTile &tile) const = 0;

  StringRef name;
  /// The most rows that it is chosen for, and how many a tile has.
  int64_t limit = 0, rows = 0;
  /// How many keys a workgroup takes at a time.
  int64_t keys = 0;
  int64_t threads = 0, sharedBytes = 0, occupancy = 1;
};

using AttentionSchedules =
    SmallVector<std::unique_ptr<GpuAttentionSchedule>, 2>;

/// Each gives its schedules in the order of their limits.
AttentionSchedules getFloatSchedules(const AttentionPlan &plan);
AttentionSchedules getMatrixSchedules(const AttentionPlan &plan);

class AttentionTile {
public:
  /// Past the last row, a tile repeats that one.
  struct Row {
    Val isReal, query, head, scale;
    /// As i32s: the query's position, and the keys that it may see.
    Val position, begin, end;
  };

  /// `partials` has a row for each split of each of the output's, unless there
  /// is only one split.
  AttentionTile(const AttentionPlan &plan, const GpuAttentionSchedule &schedule,
                const Thread &thread, Val splits, Value partials);

  Row getRow(Val index) const;
  /// Past the end of the query, these are zero.
  Registers loadQuery(const Row &row, Val column) const;

  /// The panel that holds a key. Outside the span, it is one inside.
  Bytes locate(Val key) const;
  /// Whether a slot holds a token. Keys here and below are i32s.
  Val isInSpan(Val key) const;
  /// Whether every row is known to see `count` keys from `first` on.
  Val areSeenByAll(Val first, int64_t count) const;

  /// Gives the logit of a product, but for the ends of what the row sees.
  Val getLogit(const Row &row, Val key, Val product) const;
  static Val hideOutside(const Row &row, Val key, Val logit);

  /// `column` counts from the start of the slice.
  void store(const Row &row, Val column, const Partial &partial) const;
  /// Replaces one stored value with an infinity or a NaN.
  void overwrite(const Row &row, Val column, Val value) const;

  const AttentionPlan &plan;
  const GpuAttentionSchedule &schedule;
  const Thread &thread;
  Emitter &b;
  const Softmax softmax;
  /// The first of the values' steps that the slice has.
  Val firstStep;
  /// The keys of the split. They start where a panel does, and may start before
  /// the span.
  Val begin, end;

private:
  Val loadPerLogit(Value buffer, const Row &row, Val key) const;

  Val splits;
  Value partials;
  Val split, sourceHead, sequence, queries, firstRow;
  Span span;
  /// The keys that are within the ends of every row.
  Val commonBegin, commonEnd;
};

/// Emits the host's code, which chooses a schedule and the number of splits.
/// No span is longer than `longest`.
void emitAttention(Generator &generator, Emitter &b, const Attention &attention,
                   const Spans &spans, Val longest);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOGPU_ATTENTIONTILE_H
