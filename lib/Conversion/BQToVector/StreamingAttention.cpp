//===- StreamingAttention.cpp - Attention for a few rows ------------------===//
//
// Tokens lie across the lanes, as the cache stores them. Logits are then a
// matmul whose weights are the keys. Values are weighted lane by lane, so each
// output has a vector of partial sums, which is reduced once, at the end.
//
//===----------------------------------------------------------------------===//

#include "BQToVector/AttentionTask.h"
#include "BQToVector/Exponential.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::bq;

namespace {

class StreamingTask : public AttentionTask {
public:
  StreamingTask(const AttentionProblem &problem, int64_t rows, Val task);

  void emit();

private:
  void locatePanels();
  Strip getStrip(Val strip) const;
  void prefetch(Val share, Val part, int64_t parts) const;

  void computeLogits(Val firstStrip, MutableArrayRef<Val> greatest);
  void computeWeights(Val row);
  void packWeights(Val step);
  void weighValues(Val step, int64_t firstWord);
  void attendToTile();
  Val reduceSums(Val row, Val column) const;

  Address getQuery(Val row, Val step) const {
    return queries + (step * blockRows + row) * problem.keys.getRecordBytes();
  }
  /// Both hold a vector for each row and strip of the tile.
  Address getScores(Val row, Val strip) const {
    return scores + (row * tileStrips + strip) * wordBytes;
  }
  Address getWeights(Val row, Val strip) const {
    return weights + (strip * blockRows + row) * wordBytes;
  }
  Address getSums(Val row, Val word) const {
    return sums + (word * blockRows + row) * wordBytes;
  }
  Address getState(Address vectors, Val row) const {
    return vectors + row * wordBytes;
  }

  /// Long enough to repay loading and rescaling the sums.
  int64_t kTilePanels = getenv("TP") ? atoi(getenv("TP")) : 16;

  int64_t tileStrips;
  /// How many strips of keys, and words of values, are multiplied at once.
  int64_t keyStrips, valueWords;
  Address queries, scores, weights, masks, sums;
  /// A vector for each row.
  Address greatest, tileGreatest, totals, decays;
  /// The offsets of the tile's panels, and then of the next tile's.
  Address panels;
  /// The current tile.
  Val firstKey, strips;
};

} // namespace

static int64_t getSumWords(const AttentionProblem &problem) {
  return problem.panel.values.getSteps() * problem.values.getCodeWords();
}

StreamingTask::StreamingTask(const AttentionProblem &problem, int64_t rows,
                             Val task)
    : AttentionTask(problem, rows, task),
      tileStrips(kTilePanels * kPanelRows / lanes) {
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
  weights = allocate(rows * tileStrips);
  masks = allocate(tileStrips);
  sums = allocate(rows * getSumWords(problem));
  for (Address *state : {&greatest, &tileGreatest, &totals, &decays})
    *state = allocate(rows);
  panels = Address::allocateOnStack(b, 2 * kTilePanels * 8);
}

/// After the last keys come the first of the next head, whose task the same
/// thread is likely to take.
void StreamingTask::locatePanels() {
  Val first = blockBegin / kPanelRows;
  Val last = (blockEnd - 1) / kPanelRows;
  Val count = divideCeil(strips * lanes, b.index(kPanelRows));
  b.repeat(b.index(kTilePanels), [&](Val index) {
    for (int64_t ahead : {0, 1}) {
      Val panel = firstKey / kPanelRows + index + count * ahead;
      Val wraps = last < panel;
      Address address = problem.panel.locate(
          op.cache, span.sequence, select(wraps, head + 1, head),
          select(wraps, min(panel - last - 1 + first, last), panel));
      (panels + (index + ahead * kTilePanels) * 8)
          .store(address.offset.to(b.getI64Type()));
    }
  });
}

AttentionTask::Strip StreamingTask::getStrip(Val strip) const {
  int64_t perPanel = kPanelRows / lanes;
  Val offset = (panels + strip / perPanel * 8).loadScalar(b.getI64Type());
  return {{op.cache.pool, offset.to(b.getIndexType())},
          strip % perPanel * lanes};
}

/// The next tile is fetched in order, in two shares for each strip: the first
/// ones while keys are multiplied, and the rest while values are.
void StreamingTask::prefetch(Val share, Val part, int64_t parts) const {
  int64_t shares = 2 * kPanelRows / lanes;
  int64_t shareBytes = llvm::divideCeilSigned(problem.panel.getBytes(), shares);
  int64_t partBytes = llvm::divideCeilSigned(shareBytes, parts);
  Address first = getStrip(share / 2 + tileStrips).panel +
                  share % shares * shareBytes + part * partBytes;
  for (int64_t offset = 0; offset < partBytes; offset += kCacheLine)
    (first + offset).prefetch(/*soon=*/getenv("SOON") != nullptr);
}

void StreamingTask::computeLogits(Val firstStrip, MutableArrayRef<Val> most) {
  const PanelPart &part = problem.panel.keys;
  // A strip past the tile's end repeats the last, and is then hidden.
  auto sources = llvm::map_to_vector(llvm::seq(keyStrips), [&](int64_t strip) {
    return getStrip(min(firstStrip + strip, strips - 1));
  });
  Emitter::Carried dots = b.loop(
      b.index(0), b.index(part.getSteps()), 1,
      Emitter::Carried(blockRows * keyStrips, splat(0)),
      [&](Val step, Emitter::Carried running) {
        SmallVector<WeightOperands> operands;
        for (auto [strip, source] : llvm::enumerate(sources)) {
          prefetch(firstStrip + int64_t(strip), step, part.getSteps());
          operands.push_back(problem.keys.decode(read(part, source, step)));
        }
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

/// Replaces a row's logits by their weights.
void StreamingTask::computeWeights(Val row) {
  Val before = load(getState(greatest, row));
  Val after = b.emit<vector::ReductionOp>(vector::CombiningKind::MAXNUMF,
                                          load(getState(tileGreatest, row)))
                  .broadcast(lanes);
  Val decay = expOfNonPositive(isa, before - after);
  getState(greatest, row).store(after);
  getState(decays, row).store(decay);
  Val total = b.loop(b.index(0), strips, 1, splat(0),
                     [&](Val strip, Emitter::Carried sum) -> Emitter::Carried {
                       Address at = getScores(row, strip);
                       Val weight = expOfNonPositive(isa, load(at) - after,
                                                     op.precision);
                       at.store(weight);
                       return {sum[0] + weight};
                     })[0];
  getState(totals, row)
      .store(isa.multiplyAdd(load(getState(totals, row)), decay, total));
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
      getWeights(b.index(row), strip)
          .store(
              pairTokens(problem.values.pack([&](int64_t) { return weight; })));
    }
  });
}

static bool hasOnlyFiniteCodes(const PanelPart &part, const FloatForm &form) {
  const CodeTable *table = part.kernel.facts.getTable(form.code);
  return table && llvm::all_of(table->values, [](double value) {
           return std::isfinite(value);
         });
}

void StreamingTask::weighValues(Val step, int64_t firstWord) {
  const PanelPart &part = problem.panel.values;
  const FloatProduct &product = problem.values;
  bool needsMask = !hasOnlyFiniteCodes(part, product.getForm());
  Val word = step * product.getCodeWords() + firstWord;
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
        Val progress = word / valueWords * strips + strip;
        prefetch(strips + progress / passes, progress % passes, passes);
        WeightOperands decode =
            product.decode(read(part, getStrip(strip), step));
        Val *sum = running.begin();
        for (int64_t index : llvm::seq(valueWords)) {
          Val values = pairTokens(decode(firstWord + index));
          if (needsMask)
            values = values & (masks + strip * wordBytes).load(b.i32, lanes);
          for (int64_t row : llvm::seq(blockRows)) {
            Val weight = getWeights(b.index(row), strip).load(b.i32, lanes);
            *sum = product.multiplyAdd(values, weight, *sum);
            ++sum;
          }
        }
        return running;
      });
  for (auto [place, sum] : llvm::zip_equal(places, partial))
    place.store(sum);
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
  b.repeat(b.index(blockRows), [&](Val row) { computeWeights(row); });

  b.repeat(strips, [&](Val strip) {
    (masks + strip * wordBytes).store(getValueMask(firstKey + strip * lanes));
  });
  bool scalesEachStep = bool(problem.values.getForm().scale);
  if (!scalesEachStep)
    packWeights(b.index(0));
  b.repeat(b.index(problem.panel.values.getSteps()), [&](Val step) {
    if (scalesEachStep)
      packWeights(step);
    for (int64_t word = 0; word < problem.values.getCodeWords();
         word += valueWords)
      weighValues(step, word);
  });
}

/// A column's partial sums are adjacent, so adding neighbours finishes them.
Val StreamingTask::reduceSums(Val row, Val column) const {
  int64_t packing = problem.values.getPacking();
  std::deque<Val> parts;
  for (int64_t word : llvm::seq(lanes / packing))
    parts.push_back(load(getSums(row, column / packing + word)));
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

void StreamingTask::emit() {
  b.repeat(b.index(blockRows), [&](Val row) {
    getState(greatest, row).store(splat(kNoLogit));
    getState(totals, row).store(splat(0));
    b.repeat(b.index(problem.panel.keys.getSteps()),
             [&](Val step) { storeQuery(row, step, getQuery(row, step)); });
    b.repeat(b.index(getSumWords(problem)),
             [&](Val word) { getSums(row, word).store(splat(0)); });
  });

  b.loop(begin, end, tileStrips * lanes, [&](Val key) {
    firstKey = key;
    strips = min(divideCeil(end - key, b.index(lanes)), tileStrips);
    if (!hasAddends())
      return attendToTile();
    b.when(storeAddends(b.index(0), blockRows, key, strips, scores,
                        tileStrips * wordBytes),
           [&] { attendToTile(); });
  });

  b.repeat(rowCount, [&](Val row) {
    Val total = b.emit<vector::ReductionOp>(vector::CombiningKind::ADD,
                                            load(getState(totals, row)));
    storeResult(row, {load(getState(greatest, row)), total.broadcast(lanes),
                      [&](Val column) { return reduceSums(row, column); }});
  });
}

AttentionSchedule bq::getStreamingSchedule(const AttentionProblem &problem) {
  constexpr int64_t kSumBytes = 128 << 10, kUsefulRows = 4;
  Tile tile = problem.isa.getAttentionTile();
  int64_t limit =
      std::min(tile.strips * tile.tokens / 2,
               kSumBytes / (getSumWords(problem) * problem.wordBytes));
  // A few rows cost little more than one, so small groups take in several
  // positions. Large ones are split evenly.
  int64_t rows =
      problem.group * std::max<int64_t>(kUsefulRows / problem.group, 1);
  rows = llvm::divideCeilSigned(rows, llvm::divideCeilSigned(rows, limit));
  return {"stream", rows, [&problem, rows](Val task) {
            StreamingTask(problem, rows, task).emit();
          }};
}
