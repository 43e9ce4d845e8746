//===- TokenTiles.cpp - Sorts rows by their experts -----------------------===//

#include "BQToGPU/Matmul.h"

using namespace mlir;
using namespace mlir::bq;

namespace {

/// A workgroup fills the tiles of one expert. Each of its threads takes a run
/// of the rows, which keeps their order.
class Sorter {
public:
  static constexpr int64_t kThreads = 128;
  static constexpr int64_t kSharedBytes = kThreads * 2 * 4;

  Sorter(const Matmul &matmul, const TokenTiles &tiles, const Thread &thread)
      : matmul(matmul), tiles(tiles), thread(thread),
        b(thread.index.getEmitter()), expert(thread.group) {}

  void sort();

private:
  /// Gives `step` each of the thread's rows, and that row's expert.
  Registers scan(ArrayRef<Val> initial,
                 function_ref<Registers(Val, Val, Registers)> step);
  Val getFirstTile(Val of, Val earlierRows) const;

  const Matmul &matmul;
  const TokenTiles &tiles;
  const Thread &thread;
  Emitter &b;
  Val expert;
};

} // namespace

Registers Sorter::scan(ArrayRef<Val> initial,
                       function_ref<Registers(Val, Val, Registers)> step) {
  Val length = divideCeil(tiles.rows, kThreads), first = thread.index * length;
  return b.loop(first, min(first + length, tiles.rows), 1, initial,
                [&](Val row, Registers carried) {
                  // An expert out of range fails the call, but only later.
                  Val named = loadAt(matmul.experts, row).to(b.getIndexType());
                  return step(row, keepBelow(named, matmul.type.getExperts()),
                              std::move(carried));
                });
}

/// Both of these leave room for the tiles of the experts before, and neither
/// needs to know how their rows are spread.
Val Sorter::getFirstTile(Val of, Val earlierRows) const {
  return min(earlierRows, earlierRows / tiles.size + of);
}

void Sorter::sort() {
  Val zero = b.index(0);
  auto count = [&](Val condition) {
    return select(condition, b.index(1), zero);
  };
  Registers counts = scan({zero, zero}, [&](Val, Val named, Registers sums) {
    return Registers{sums[0] + count(named < expert),
                     sums[1] + count(isEqual(named, expert))};
  });
  (thread.shared + thread.index * 8)
      .store({counts[0].to(b.i32), counts[1].to(b.i32)});
  emitBarrier(b);

  // The rows of earlier experts, of this one, and of this one in earlier runs.
  Registers totals =
      b.loop(zero, b.index(kThreads), 1, {zero, zero, zero},
             [&](Val other, Registers sums) {
               Registers theirs = (thread.shared + other * 8).load(b.i32, 2);
               Val own = theirs[1].to(b.getIndexType());
               return Registers{
                   sums[0] + theirs[0].to(b.getIndexType()), sums[1] + own,
                   sums[2] + select(other < thread.index, own, zero)};
             });
  Val first = getFirstTile(expert, totals[0]);
  Val end = getFirstTile(expert + 1, totals[0] + totals[1]);

  scan(first * tiles.size + totals[2], [&](Val row, Val named, Registers next) {
    Val isOwn = isEqual(named, expert);
    b.when(isOwn, [&] { storeAt(row.to(b.i32), tiles.places, next[0]); });
    return Registers{next[0] + count(isOwn)};
  });
  b.loop(
      first * tiles.size + totals[1] + thread.index, end * tiles.size, kThreads,
      [&](Val place) { storeAt(b.constant(b.i32, -1), tiles.places, place); });
  b.loop(first + thread.index, end, kThreads,
         [&](Val tile) { storeAt(expert.to(b.i32), tiles.matrices, tile); });
}

TokenTiles TokenTiles::get(const GpuIsa &isa, const Matmul &matmul, Val rows,
                           int64_t size) {
  if (!matmul.experts)
    return {rows, divideCeil(rows, size), size, nullptr, nullptr};
  Emitter &b = rows.getEmitter();
  int64_t experts = matmul.type.getExperts();
  Val count = min(rows, rows / size + experts);
  TokenTiles tiles{rows, count, size,
                   allocateBuffer(b, ShapedType::kDynamic, b.i32, count * size),
                   allocateBuffer(b, ShapedType::kDynamic, b.i32, count)};
  launch("sort_rows",
         {b.index(experts), Sorter::kThreads, Sorter::kSharedBytes},
         [&](const Thread &thread) {
           isa.awaitInputs(b);
           Sorter(matmul, tiles, thread).sort();
         });
  return tiles;
}

Val TokenTiles::getRow(Val tile, Val place) const {
  Val position = tile * size + place;
  return places ? loadAt(places, position).to(position.getType()) : position;
}

Val TokenTiles::getMatrix(Val tile) const {
  return matrices ? loadAt(matrices, tile).to(tile.getType()) : tile.like(0);
}
