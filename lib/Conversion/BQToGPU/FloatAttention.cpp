//===- FloatAttention.cpp - Attention with f32 products -------------------===//
//
// The workgroup has 16 quads and takes 64 keys at a time. For the logits, a
// quad has four keys and its quarters share their columns. For the values, a
// quad has an octet and its quarters share the keys, each with a softmax of its
// own. The logits pass between the two through shared memory.
//
//===----------------------------------------------------------------------===//

#include "BQToGPU/AttentionTile.h"
#include "Emit/Numbers.h"

#include <cmath>

using namespace mlir;
using namespace mlir::bq;

static constexpr int64_t kThreads = 64, kKeys = kThreads;
static_assert(kThreads / kQuadSize * kOctetColumns ==
              AttentionPlan::kSliceColumns);

namespace {

class Kernel {
public:
  Kernel(const AttentionTile &tile, int64_t rows)
      : tile(tile), plan(tile.plan), thread(tile.thread), b(tile.b), rows(rows),
        quad(thread.index / kQuadSize), quarter(thread.getQuarter()) {}

  void emit() const;

private:
  using Partials = SmallVector<Partial, 4>;

  Bytes getLogits(Val key) const { return thread.shared + key * (rows * 4); }
  Bytes getQuery(Val octet, Val row) const {
    return thread.shared + kKeys * rows * 4 +
           (row * (plan.panels.keys.steps * kQuadSize) + octet) *
               (kOctetColumns * 4);
  }
  /// Runs a loop that carries a `Partial` for each row.
  Partials loop(Val begin, Val end, int64_t step, const Partials &initial,
                function_ref<void(Val, Partials &)> body) const;

  void stageQueries() const;
  void stageLogits(Val firstKey) const;
  void raisePeaks(Partials &partials) const;
  void addValues(Val firstKey, Val first, Partials &partials) const;
  void finish(Partials partials) const;

  const AttentionTile &tile;
  const AttentionPlan &plan;
  const Thread &thread;
  Emitter &b;
  int64_t rows;
  Val quad, quarter;
};

struct FloatSchedule : GpuAttentionSchedule {
  void emit(const AttentionTile &tile) const override {
    Kernel(tile, rows).emit();
  }
};

} // namespace

Kernel::Partials Kernel::loop(Val begin, Val end, int64_t step,
                              const Partials &initial,
                              function_ref<void(Val, Partials &)> body) const {
  auto flatten = [](const Partials &partials) {
    Registers registers;
    for (const Partial &partial : partials)
      registers.append(partial.toRegisters());
    return registers;
  };
  auto group = [&](ArrayRef<Val> registers) {
    int64_t size = std::ssize(registers) / rows;
    return llvm::map_to_vector<4>(llvm::seq(rows), [&](int64_t row) {
      return Partial::fromRegisters(registers.slice(row * size, size));
    });
  };
  return group(b.loop(begin, end, step, flatten(initial),
                      [&](Val index, const Registers &carried) {
                        Partials partials = group(carried);
                        body(index, partials);
                        return flatten(partials);
                      }));
}

void Kernel::stageQueries() const {
  int64_t octets = plan.panels.keys.steps * kQuadSize;
  b.loop(thread.index, b.index(rows * octets), kThreads, [&](Val index) {
    Val row = index / octets, octet = index % octets;
    Registers values = tile.loadQuery(tile.getRow(row), octet * kOctetColumns);
    if (plan.attention.precision == Precision::BF16)
      llvm::transform(values, values.begin(), roundToBF16);
    getQuery(octet, row).store(values);
  });
}

void Kernel::stageLogits(Val firstKey) const {
  const CacheSide &side = plan.panels.keys;
  Val first = firstKey + quad * kThreadRows;
  Bytes panel = tile.locate(first);
  Registers sums = b.loop(
      b.index(0), b.index(side.steps), 1,
      Registers(rows * kThreadRows, b.constant(b.f32, 0)),
      [&](Val step, Registers sums) {
        auto keys = side.decode(
            plan.isa,
            side.fetch(panel, first % kPanelRows, kThreadRows, step, quarter),
            quarter);
        for (int64_t row : llvm::seq(rows)) {
          Registers query = getQuery(step * kQuadSize + quarter, b.index(row))
                                .load(b.f32, kOctetColumns);
          for (int64_t column : llvm::seq(kOctetColumns))
            for (int64_t key : llvm::seq(kThreadRows)) {
              Val &sum = sums[row * kThreadRows + key];
              sum = multiplyAdd(keys[key][column], query[column], sum);
            }
        }
        return sums;
      });

  // Each thread now has one key. A loop keeps the code for its logits short.
  Bytes own = getLogits(thread.index);
  own.store(llvm::map_to_vector(llvm::seq(rows), [&](int64_t row) {
    return plan.isa.scatterSums(ArrayRef(sums).drop_front(row * kThreadRows),
                                quarter);
  }));
  Val key = (firstKey + thread.index).to(b.i32);
  b.repeat(b.index(rows), [&](Val index) {
    AttentionTile::Row row = tile.getRow(index);
    Bytes place = own + index * 4;
    place.store(AttentionTile::hideOutside(
        row, key, tile.getLogit(row, key, place.load(b.f32, 1)[0])));
  });
}

/// Takes in the greatest logits of the thread's keys.
void Kernel::raisePeaks(Partials &partials) const {
  Registers peaks =
      b.loop(b.index(0), b.index(kKeys / kQuadSize), 1,
             llvm::map_to_vector(partials, std::mem_fn(&Partial::peak)),
             [&](Val index, Registers peaks) {
               Val key = index / kThreadRows * kPanelRows +
                         quarter * kThreadRows + index % kThreadRows;
               Registers logits = getLogits(key).load(b.f32, rows);
               for (auto [peak, logit] : llvm::zip(peaks, logits))
                 peak = maxNumber(peak, logit);
               return peaks;
             });
  for (auto [partial, peak] : llvm::zip(partials, peaks)) {
    Val factor = tile.softmax.weigh(partial.peak, Softmax::getOrigin(peak));
    partial.peak = peak;
    partial.total = partial.total * factor;
    for (Val &x : partial.values)
      x = x * factor;
  }
}

/// Adds the values of four keys, which start `first` after `firstKey`.
void Kernel::addValues(Val firstKey, Val first, Partials &partials) const {
  const CacheSide &side = plan.panels.values;
  Val step = min(tile.firstStep + thread.index / (kQuadSize * kQuadSize),
                 side.steps - 1);
  Val octet = quad % kQuadSize;
  auto values =
      side.decode(plan.isa,
                  side.fetch(tile.locate(firstKey + first), first % kPanelRows,
                             kThreadRows, step, octet),
                  octet);
  for (int64_t key : llvm::seq(kThreadRows)) {
    Registers logits = getLogits(first + key).load(b.f32, rows);
    for (auto [partial, logit] : llvm::zip(partials, logits)) {
      Val weight = tile.softmax.weigh(logit, Softmax::getOrigin(partial.peak));
      partial.total = partial.total + weight;
      // A weight of zero would not hide a value that is not finite.
      Val isHidden = isEqual(logit, logit.like(-INFINITY));
      for (auto [sum, x] : llvm::zip(partial.values, values[key]))
        sum = select(isHidden, sum, multiplyAdd(weight, x, sum));
    }
  }
}

/// Merges a quad's softmaxes, which leaves each quarter with a row in four.
void Kernel::finish(Partials partials) const {
  for (int64_t first = 0; first < rows; first += kQuadSize) {
    Registers peaks;
    SmallVector<Registers> sums(1 + kOctetColumns);
    for (const Partial &partial : ArrayRef(partials).slice(first, kQuadSize)) {
      peaks.push_back(plan.isa.reduceQuad(partial.peak, maxNumber));
      Val factor =
          tile.softmax.weigh(partial.peak, Softmax::getOrigin(peaks.back()));
      Registers own = partial.toRegisters();
      for (auto [sum, x] : llvm::zip(sums, llvm::drop_begin(own)))
        sum.push_back(x * factor);
    }
    Registers merged{peaks[0]};
    for (int64_t row : llvm::seq<int64_t>(1, kQuadSize))
      merged[0] = select(quarter < row, merged[0], peaks[row]);
    for (const Registers &sum : sums)
      merged.push_back(plan.isa.scatterSums(sum, quarter));
    tile.store(tile.getRow(quarter + first), quad * kOctetColumns,
               Partial::fromRegisters(merged));
  }
}

void Kernel::emit() const {
  stageQueries();
  finish(loop(tile.begin, tile.end, kKeys,
              Partials(rows, Softmax::getEmpty(b, kOctetColumns)),
              [&](Val firstKey, Partials &partials) {
                emitBarrier(b);
                stageLogits(firstKey);
                emitBarrier(b);
                raisePeaks(partials);
                partials = loop(
                    b.index(0), b.index(kKeys), kPanelRows, partials,
                    [&](Val panel, Partials &inner) {
                      addValues(firstKey, panel + quarter * kThreadRows, inner);
                    });
              }));
}

AttentionSchedules bq::getFloatSchedules(const AttentionPlan &plan) {
  AttentionSchedules schedules;
  for (int64_t rows : {4, 8}) {
    auto schedule = std::make_unique<FloatSchedule>();
    schedule->name = rows == 4 ? "attend4_f32" : "attend8_f32";
    schedule->limit = schedule->rows = rows;
    schedule->keys = kKeys;
    schedule->threads = kThreads;
    schedule->sharedBytes =
        rows * (kKeys + plan.panels.keys.steps * kStepColumns) * 4;
    schedule->occupancy = 4;
    if (schedule->sharedBytes <= plan.isa.target.sharedBytes)
      schedules.push_back(std::move(schedule));
  }
  if (schedules.size() > 1 && plan.getGroupSize() > schedules.front()->limit)
    schedules.erase(schedules.begin());
  return schedules;
}
