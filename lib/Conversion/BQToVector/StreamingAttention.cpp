//===- StreamingAttention.cpp - Attention for a few rows ------------------===//
//
// Tokens lie across the lanes, as the cache stores them. Logits are then a
// matmul whose weights are the keys. Values are weighted lane by lane, so each
// output has a vector of partial sums, which is reduced once, at the end.
//
// The rows share one mask, which clears the values that none of them sees. If a
// result is NaN all the same, each row goes again with a mask of its own.
//
//===----------------------------------------------------------------------===//

#include "BQToVector/AttentionTask.h"
#include "BQToVector/Exponential.h"
#include "Emit/Rounding.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::bq;

namespace {

class StreamingTask : public AttentionTask {
public:
  StreamingTask(const AttentionProblem &problem, int64_t rows, Val task);

  void emit();

private:
  enum Phase : uint8_t { Keys, Softmax, Values };

  void locatePanels();
  Address getPanel(Val index) const;
  Strip getStrip(Val strip) const;
  void prefetch(Phase phase, Val turn, int64_t turnsPerStrip) const;

  WeightOperands decodeKeys(const Strip &source, Val firstStrip, int64_t index,
                            Val step);
  void computeLogits(Val firstStrip, MutableArrayRef<Val> greatest);
  void computeWeights(Val row);
  Val takeHalf(function_ref<Val(int64_t)> getWord, int64_t half) const;
  void packWeights(Val step);
  void weighValues(Val step, int64_t firstWord);
  void storeMasks();
  void attendToTile();
  void attend();
  Val reduceSums(Val row, Val column) const;
  Val storeResults() const;

  Address getQuery(Val row, Val step) const {
    return queries + (step * blockRows + row) * problem.keys.getRecordBytes();
  }
  Address getScores(Val row, Val strip) const {
    return scores + (row * tileStrips + strip) * wordBytes;
  }
  Address getWeights(Val row, Val strip, int64_t half) const {
    return weights + ((strip * halves + half) * blockRows + row) * wordBytes;
  }
  Address getMask(Val strip, int64_t half) const {
    return masks + (strip * halves + half) * wordBytes;
  }
  Address getSums(Val row, Val word) const {
    return sums + (word * blockRows + row) * wordBytes;
  }
  Address getState(Address vectors, Val row) const {
    return vectors + row * wordBytes;
  }

  /// Long enough to repay loading and rescaling the sums, and short enough to
  /// be prefetched into the first-level cache.
  static constexpr int64_t kTileBytes = 18 << 10;

  /// A word of values holds a whole strip in f32, or half of one in bf16.
  int64_t halves;
  int64_t tilePanels, tileStrips;
  /// Whether a code may be NaN or infinite.
  bool needsMask;
  /// How many strips of keys, and words of values, are multiplied at once.
  int64_t keyStrips, valueWords;
  Address queries, scores, weights, masks, sums;
  /// A vector for each row.
  Address greatest, tileGreatest, totals, decays;
  /// The offsets of the tile's panels, and then of the next tile's.
  Address panels;
  /// The rows that the current pass is for.
  Val firstServed, lastServed;
  /// The current tile.
  Val firstKey, strips;
};

} // namespace

static int64_t getSumWords(const AttentionProblem &problem) {
  return problem.panel.values.getSteps() * problem.values.getCodeWords() /
         problem.values.getPacking();
}

static bool hasOnlyFiniteCodes(const PanelPart &part, const FloatForm &form) {
  const CodeTable *table = part.kernel.facts.getTable(form.code);
  return table && llvm::all_of(table->values, [](double value) {
           return std::isfinite(value);
         });
}

StreamingTask::StreamingTask(const AttentionProblem &problem, int64_t rows,
                             Val task)
    : AttentionTask(problem, rows, task), halves(problem.values.getPacking()),
      tilePanels(std::clamp<int64_t>(kTileBytes / problem.panel.getBytes() & ~1,
                                     2, 16)),
      tileStrips(tilePanels * kPanelRows / lanes),
      needsMask(
          !hasOnlyFiniteCodes(problem.panel.values, problem.values.getForm())) {
  Tile tile = isa.getAttentionTile();
  int64_t perRow = std::max<int64_t>(tile.strips * tile.tokens / rows, 1);
  keyStrips = perRow >= 4 ? 2 : 1;
  valueWords = std::min<int64_t>(llvm::bit_floor(uint64_t(perRow)), 8);

  auto allocate = [&](int64_t words) {
    return Address::allocateOnStack(b, words * wordBytes);
  };
  queries = Address::allocateOnStack(b, rows * problem.panel.keys.getSteps() *
                                            problem.keys.getRecordBytes());
  scores = allocate(rows * tileStrips);
  weights = allocate(rows * tileStrips * halves);
  masks = allocate(tileStrips * halves);
  sums = allocate(rows * getSumWords(problem));
  for (Address *state : {&greatest, &tileGreatest, &totals, &decays})
    *state = allocate(rows);
  panels = Address::allocateOnStack(b, 2 * tilePanels * 8);
}

/// After the last keys come the first of the next head, whose task the same
/// thread is likely to take.
void StreamingTask::locatePanels() {
  Val first = blockBegin / kPanelRows;
  Val last = (blockEnd - 1) / kPanelRows;
  Val count = divideCeil(strips * lanes, b.index(kPanelRows));
  b.repeat(b.index(tilePanels), [&](Val index) {
    for (int64_t ahead : {0, 1}) {
      Val panel = firstKey / kPanelRows + index + count * ahead;
      Val wraps = last < panel;
      Address address = problem.panel.locate(
          op.cache, span.sequence, select(wraps, head + 1, head),
          select(wraps, min(panel - last - 1 + first, last), panel));
      (panels + (index + ahead * tilePanels) * 8)
          .store(address.offset.to(b.getI64Type()));
    }
  });
}

Address StreamingTask::getPanel(Val index) const {
  Val offset = (panels + index * 8).loadScalar(b.getI64Type());
  return {op.cache.pool, offset.to(b.getIndexType())};
}

AttentionTask::Strip StreamingTask::getStrip(Val strip) const {
  int64_t perPanel = kPanelRows / lanes;
  return {getPanel(strip / perPanel), strip % perPanel * lanes};
}

/// Memory must never idle, so each phase fetches a part of the next tile, in
/// order, a little on each turn of its loops.
void StreamingTask::prefetch(Phase phase, Val turn,
                             int64_t turnsPerStrip) const {
  constexpr int64_t kEighths[] = {0, 3, 4, 8};
  int64_t panelLines = problem.panel.getBytes() / kCacheLine;
  auto getLines = [&](int64_t until) {
    return llvm::divideCeilSigned(panelLines * lanes * kEighths[until],
                                  8 * kPanelRows);
  };
  int64_t lines = getLines(phase + 1) - getLines(phase);
  Val line = strips * getLines(phase) + turn * lines / turnsPerStrip;
  Address first =
      getPanel(min(line / panelLines, tilePanels - 1) + tilePanels) +
      line % panelLines * kCacheLine;
  for (int64_t next : llvm::seq(llvm::divideCeilSigned(lines, turnsPerStrip)))
    (first + next * kCacheLine).prefetch(/*soon=*/true);
}

WeightOperands StreamingTask::decodeKeys(const Strip &source, Val firstStrip,
                                         int64_t index, Val step) {
  constexpr int64_t kTurnsPerStep = 2;
  const PanelPart &part = problem.panel.keys;
  int64_t turnsPerStrip = part.getSteps() * kTurnsPerStep;
  int64_t words = problem.keys.getCodeWords();
  return [=, this, decode = problem.keys.decode(read(part, source, step))](
             int64_t word) {
    // The strips take their turns at different words.
    int64_t gap = words / (kTurnsPerStep * keyStrips);
    if (word < words && word % gap == 0 && word / gap % keyStrips == index) {
      prefetch(Keys,
               firstStrip * turnsPerStrip + step * (kTurnsPerStep * keyStrips) +
                   word / gap,
               turnsPerStrip);
      keepMemoryOrder(b);
    }
    return decode(word);
  };
}

void StreamingTask::computeLogits(Val firstStrip, MutableArrayRef<Val> most) {
  const PanelPart &part = problem.panel.keys;
  // A strip past the tile's end repeats the last, and is then hidden.
  auto sources = llvm::map_to_vector(llvm::seq(keyStrips), [&](int64_t strip) {
    return getStrip(min(firstStrip + strip, strips - 1));
  });
  Emitter::Carried dots =
      b.loop(b.index(0), b.index(part.getSteps()), 1,
             Emitter::Carried(blockRows * keyStrips, splat(0)),
             [&](Val step, Emitter::Carried running) {
               SmallVector<WeightOperands> operands;
               for (int64_t index : llvm::seq(keyStrips))
                 operands.push_back(
                     decodeKeys(sources[index], firstStrip, index, step));
               auto records =
                   llvm::map_to_vector(llvm::seq(blockRows), [&](int64_t row) {
                     return getQuery(b.index(row), step);
                   });
               problem.keys.accumulate(operands, records, running);
               return running;
             });

  for (int64_t index : llvm::seq(keyStrips)) {
    Val strip = firstStrip + index;
    Val scales = part.loadScales(sources[index].panel, sources[index].token);
    Val keys = countFrom(firstKey + strip * lanes, lanes);
    for (int64_t row : llvm::seq(blockRows)) {
      Val dot = dots[row * keyStrips + index];
      Address at = getScores(b.index(row), strip);
      Val logits =
          getLogits(scales ? dot * scales : dot, b.index(row), keys, at);
      at.store(logits);
      most[row] = max(logits, most[row]);
    }
  }
}

/// Gives every lane the greatest. LLVM would scalarize a float reduction.
static Val spreadGreatest(Val x, int64_t lanes) {
  for (int64_t distance = lanes / 2; distance > 0; distance /= 2) {
    auto partners = llvm::map_to_vector(
        llvm::seq(lanes), [&](int64_t lane) { return lane ^ distance; });
    x = max(x, x.getEmitter().emit<vector::ShuffleOp>(x, x, partners));
  }
  return x;
}

/// Replaces a row's logits by their weights.
void StreamingTask::computeWeights(Val row) {
  Val before = load(getState(greatest, row));
  Val after = spreadGreatest(load(getState(tileGreatest, row)), lanes);
  Val decay = expOfNonPositive(isa, before - after);
  getState(greatest, row).store(after);
  getState(decays, row).store(decay);
  Val total = b.loop(b.index(0), strips, 1, splat(0),
                     [&](Val strip, Emitter::Carried sum) -> Emitter::Carried {
                       prefetch(Softmax, row * strips + strip, blockRows);
                       Address at = getScores(row, strip);
                       Val weight = expOfNonPositive(isa, load(at) - after,
                                                     op.precision);
                       at.store(weight);
                       return {sum[0] + weight};
                     })[0];
  getState(totals, row)
      .store(isa.multiplyAdd(load(getState(totals, row)), decay, total));
}

/// With bf16, regroups two words, which are four columns of a strip, into those
/// columns for half of its tokens. A lane then holds two tokens of one column,
/// as the dot product needs, and the sums stay small.
Val StreamingTask::takeHalf(function_ref<Val(int64_t)> getWord,
                            int64_t half) const {
  Val first = getWord(0);
  if (halves == 1)
    return first;
  int64_t tokens = lanes / 2;
  SmallVector<int64_t> order;
  for (int64_t column : llvm::seq(4))
    for (int64_t token : llvm::seq(half * tokens, (half + 1) * tokens))
      order.push_back(column / 2 * 2 * lanes + 2 * token + column % 2);
  return b.emit<vector::ShuffleOp>(first.as(b.i16), getWord(1).as(b.i16), order)
      .as(b.i32);
}

/// The values' scales vary from token to token, so they join the weights.
void StreamingTask::packWeights(Val step) {
  const PanelPart &part = problem.panel.values;
  b.repeat(strips, [&](Val strip) {
    Strip source = getStrip(strip);
    Val scales = part.loadScales(source.panel, source.token);
    if (ExprAttr scale = problem.values.getForm().scale) {
      Val blockScales = read(part, source, step).evaluate(scale, 0);
      scales = scales ? scales * blockScales : blockScales;
    }
    for (int64_t row : llvm::seq(blockRows)) {
      Val weight = load(getScores(b.index(row), strip));
      if (scales)
        weight = select(isEqual(weight, splat(0)), weight, weight * scales);
      Val word = problem.values.pack([&](int64_t) { return weight; });
      for (int64_t half : llvm::seq(halves))
        getWeights(b.index(row), strip, half)
            .store(takeHalf([&](int64_t) { return word; }, half));
    }
  });
}

void StreamingTask::weighValues(Val step, int64_t firstWord) {
  const PanelPart &part = problem.panel.values;
  const FloatProduct &product = problem.values;
  Val word = step * (product.getCodeWords() / halves) + firstWord;
  SmallVector<Address> places;
  Emitter::Carried partial;
  for (int64_t index : llvm::seq(valueWords))
    for (int64_t row : llvm::seq(blockRows)) {
      places.push_back(getSums(b.index(row), word + index));
      partial.push_back(load(places.back()) *
                        load(getState(decays, b.index(row))));
    }

  int64_t passes = getSumWords(problem) / valueWords;
  partial = b.loop(
      b.index(0), strips, 1, partial, [&](Val strip, Emitter::Carried running) {
        prefetch(Values, word / valueWords * strips + strip, passes);
        WeightOperands decode =
            product.decode(read(part, getStrip(strip), step));
        for (int64_t half : llvm::seq(halves))
          for (int64_t index : llvm::seq(valueWords)) {
            Val values = takeHalf(
                [&](int64_t next) {
                  return decode((firstWord + index) * halves + next);
                },
                half);
            if (needsMask)
              values = values & getMask(strip, half).load(b.i32, lanes);
            for (int64_t row : llvm::seq(blockRows)) {
              Val &sum = running[index * blockRows + row];
              sum = product.multiplyAdd(
                  values,
                  getWeights(b.index(row), strip, half).load(b.i32, lanes),
                  sum);
            }
          }
        return running;
      });
  for (auto [place, sum] : llvm::zip_equal(places, partial))
    place.store(sum);
}

void StreamingTask::storeMasks() {
  b.repeat(strips, [&](Val strip) {
    Val mask = getVisibility(load(getScores(firstServed, strip)));
    for (int64_t row : llvm::seq<int64_t>(1, blockRows))
      mask = mask | getVisibility(load(
                        getScores(min(firstServed + row, lastServed), strip)));
    for (int64_t half : llvm::seq(halves))
      getMask(strip, half).store(takeHalf([&](int64_t) { return mask; }, half));
  });
}

void StreamingTask::attendToTile() {
  locatePanels();
  auto most = llvm::map_to_vector(llvm::seq(blockRows), [&](int64_t row) {
    return load(getState(greatest, b.index(row)));
  });
  most = b.loop(b.index(0), strips, keyStrips, most,
                [&](Val strip, Emitter::Carried soFar) {
                  computeLogits(strip, soFar);
                  return soFar;
                });
  for (int64_t row : llvm::seq(blockRows))
    getState(tileGreatest, b.index(row)).store(most[row]);
  if (needsMask)
    storeMasks();
  b.repeat(b.index(blockRows), [&](Val row) { computeWeights(row); });

  bool scalesEachStep = bool(problem.values.getForm().scale);
  if (!scalesEachStep)
    packWeights(b.index(0));
  b.repeat(b.index(problem.panel.values.getSteps()), [&](Val step) {
    if (scalesEachStep)
      packWeights(step);
    for (int64_t word = 0; word < problem.values.getCodeWords() / halves;
         word += valueWords)
      weighValues(step, word);
  });
}

/// A column's partial sums are adjacent, so adding neighbours finishes them.
Val StreamingTask::reduceSums(Val row, Val column) const {
  int64_t columnsPerWord = halves * halves;
  std::deque<Val> parts;
  for (int64_t word : llvm::seq(lanes / columnsPerWord))
    parts.push_back(load(getSums(row, column / columnsPerWord + word)));
  for (; parts.size() > 1; parts.erase(parts.begin(), parts.begin() + 2)) {
    auto pick = [&](int64_t parity) {
      return b.emit<vector::ShuffleOp>(
          parts[0], parts[1],
          llvm::map_to_vector(llvm::seq(lanes),
                              [&](int64_t lane) { return 2 * lane + parity; }));
    };
    Val even = pick(0);
    parts.push_back(even + pick(1));
  }
  return parts.front();
}

void StreamingTask::attend() {
  b.repeat(b.index(blockRows), [&](Val row) {
    getState(greatest, row).store(splat(kNoLogit));
    getState(totals, row).store(splat(0));
    b.repeat(b.index(problem.panel.keys.getSteps()),
             [&](Val step) { storeQuery(row, step, getQuery(row, step)); });
    b.repeat(b.index(getSumWords(problem)),
             [&](Val word) { getSums(row, word).store(splat(0)); });
  });

  // A tile prefetches as much as it reads, so they are all about as long.
  Val keys = max(end - begin, b.index(0));
  Val tiles = divideCeil(keys, b.index(tilePanels * kPanelRows));
  constexpr int64_t kUnit = 2 * kPanelRows;
  Val tileKeys = divideCeil(keys, max(tiles, b.index(1)) * kUnit) * kUnit;
  b.repeat(tiles, [&](Val tile) {
    firstKey = begin + tile * tileKeys;
    strips = divideCeil(min(end - firstKey, tileKeys), b.index(lanes));
    if (!hasAddends())
      return attendToTile();
    b.when(storeAddends(b.index(0), blockRows, firstKey, strips, scores,
                        tileStrips * wordBytes),
           [&] { attendToTile(); });
  });
}

/// Returns whether any is NaN.
Val StreamingTask::storeResults() const {
  // The weights are spent, so their memory holds the greatest magnitude.
  weights.store(splat(0));
  b.loop(firstServed, lastServed + 1, 1, [&](Val row) {
    Val total = b.emit<vector::ReductionOp>(vector::CombiningKind::ADD,
                                            load(getState(totals, row)));
    auto getWeightedValues = [&](Val column) {
      Val sum = reduceSums(row, column);
      weights.store(max(weights.load(b.i32, lanes), getMagnitudeBits(sum)));
      return sum;
    };
    storeResult(row, {load(getState(greatest, row)), total.broadcast(lanes),
                      getWeightedValues});
  });
  return b.constant(b.f32, INFINITY).as(b.i32) <
         b.emit<vector::ReductionOp>(vector::CombiningKind::MAXSI,
                                     weights.load(b.i32, lanes));
}

void StreamingTask::emit() {
  auto serve = [&](Val first, Val last) {
    firstServed = first;
    lastServed = last;
    attend();
    return storeResults();
  };
  if (!needsMask || !(op.causal || op.window || hasAddends()))
    return (void)serve(b.index(0), rowCount - 1);

  // Pass 0 serves all rows, and pass n, if they are needed, row n - 1.
  Val yes = b.constant(b.getBoolAttr(true));
  b.loop(b.index(0), rowCount + 1, 1, yes,
         [&](Val pass, Emitter::Carried needed) {
           Val isShared = pass < 1;
           return b.choose(
               needed[0],
               [&]() -> Emitter::Carried {
                 Val hasNaN = serve(max(pass - 1, b.index(0)),
                                    select(isShared, rowCount, pass) - 1);
                 return {select(isShared, hasNaN, yes)};
               },
               [&] { return needed; });
         });
}

AttentionSchedule bq::getStreamingSchedule(const AttentionProblem &problem) {
  constexpr int64_t kSumBytes = 128 << 10;
  Tile tile = problem.isa.getAttentionTile();
  int64_t limit =
      std::min(tile.strips * tile.tokens / 2,
               kSumBytes / (getSumWords(problem) * problem.wordBytes));
  // A few rows cost little more than one, so small groups take in several
  // positions. Large ones are split evenly.
  int64_t usefulRows = problem.lanes < kPanelRows ? 2 : 4;
  int64_t rows =
      problem.group * std::max<int64_t>(usefulRows / problem.group, 1);
  rows = llvm::divideCeilSigned(rows, llvm::divideCeilSigned(rows, limit));
  return {"stream", rows, [&problem, rows](Val task) {
            StreamingTask(problem, rows, task).emit();
          }};
}
