//===- StagedAttention.cpp - Attention for many rows ----------------------===//
//
// Rows lie across the lanes, so the softmax needs no shuffle. A tile of tokens
// is decoded onto the stack, from where both products broadcast it, and then
// serves each group of the block's rows in turn. If a tile has values that are
// not finite, the second product masks them for each row that does not see
// them.
//
//===----------------------------------------------------------------------===//

#include "BQToVector/AttentionTask.h"
#include "BQToVector/Exponential.h"
#include "BQToVector/Transpose.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::bq;

namespace {

/// The sizes of a task's work.
struct Staging {
  explicit Staging(const AttentionProblem &problem);

  /// `strips` vectors of rows, a group, by `tokens` keys or output columns.
  Tile tile;
  int64_t groupRows, groups, tileKeys;
  /// Words for each row's query, and for each strip's keys and values.
  int64_t keyWords, valueWords;
  int64_t columns, stackBytes;
};

class StagedTask : public AttentionTask {
public:
  StagedTask(const AttentionProblem &problem, const Staging &sizes, Val task);

  void emit();

private:
  void transposeSquare(Address from, int64_t fromStride, Address to,
                       int64_t toStride) const;
  void stageQueries(Val firstInStrip) const;
  void stageTokens(const PanelPart &part, const FloatProduct &product, Val key,
                   function_ref<void(Val index, Val word)> store);
  Val pairTokens(Val word) const;
  void stageTile();
  Val findNonFinite(Val bytes) const;

  /// Adds `depth` products to each of `running[token * strips + strip]`.
  void multiply(Address vectors, Address scalars, int64_t depth,
                int64_t depthStride, int64_t tokenStride,
                MutableArrayRef<Val> running) const;
  void computeLogits(Val key, MutableArrayRef<Val> most) const;
  Emitter::Carried computeWeights(ArrayRef<Val> most) const;
  void storeMasks() const;
  Emitter::Carried addValues(Val column, ArrayRef<Val> partial) const;
  Emitter::Carried addMasked(Val column, ArrayRef<Val> partial) const;
  void weighValues(Val column, ArrayRef<Val> decays, bool masked) const;
  void attendFromGroup() const;
  void attendIfVisible();
  void storeResults(Val firstInStrip) const;

  /// Addresses a matrix that has a vector for each strip of a group.
  Address getVectors(Address matrix, Val index) const {
    return matrix + index * (sizes.groupRows * 4);
  }
  /// Likewise, for the strip that holds `row`, given each group's length.
  Address getVectors(Address matrix, int64_t length, Val row, Val index) const {
    return getVectors(matrix, row / sizes.groupRows * length + index) +
           row % sizes.groupRows * 4;
  }

  const Staging &sizes;
  Tile tile;
  int64_t packing;
  Address queries, sums, keys, values, scores, weights, addends, masks;
  /// An f32 for each row.
  Address greatest, totals;

  /// The current tile and group, and the tile's keys that the group may see, in
  /// whole strips.
  Val firstKey, groupRow, seenBegin, seenEnd;
  /// Whether a value of the tile is NaN or infinite, as a stale slot may be.
  Val hasNonFinite;
};

} // namespace

Staging::Staging(const AttentionProblem &problem)
    : tile(problem.isa.getAttentionTile()),
      groupRows(tile.strips * problem.lanes),
      keyWords(problem.panel.keys.getSteps() * problem.keys.getCodeWords()),
      valueWords(problem.panel.values.getSteps() *
                 problem.values.getCodeWords()),
      columns(problem.panel.values.getSteps() * kStepColumns) {
  // More of either would leave the second-level cache no faster.
  constexpr int64_t kMaxRows = 128, kRowBytes = 128 << 10;
  constexpr int64_t kMaxPanels = 8, kTileBytes = 72 << 10;
  int64_t groupBytes = groupRows * (keyWords + columns) * 4;
  int64_t panelBytes = kPanelRows * (keyWords + valueWords) * 4;
  groups = std::clamp<int64_t>(kRowBytes / groupBytes, 1, kMaxRows / groupRows);
  int64_t panels = std::clamp<int64_t>(kTileBytes / panelBytes, 1, kMaxPanels);
  tileKeys = panels * kPanelRows;
  // The scores, and the addends.
  int64_t logitBytes = 2 * tileKeys * groupRows * 4;
  stackBytes = groups * groupBytes + panels * panelBytes + logitBytes;
}

StagedTask::StagedTask(const AttentionProblem &problem, const Staging &sizes,
                       Val task)
    : AttentionTask(problem, sizes.groups * sizes.groupRows, task),
      sizes(sizes), tile(sizes.tile), packing(problem.keys.getPacking()) {
  auto allocate = [&](int64_t rows, int64_t length) {
    return Address::allocateOnStack(b, rows * length * 4);
  };
  queries = allocate(blockRows, sizes.keyWords);
  sums = allocate(blockRows, sizes.columns);
  greatest = allocate(blockRows, 1);
  totals = allocate(blockRows, 1);
  keys = allocate(sizes.tileKeys, sizes.keyWords);
  values = allocate(sizes.tileKeys, sizes.valueWords);
  scores = allocate(sizes.tileKeys, sizes.groupRows);
  // Each word of weights replaces logits that have been read.
  weights = scores;
  addends = allocate(sizes.groupRows, sizes.tileKeys);
  // By the time that masks are needed, the logits include the addends.
  masks = addends;
}

void StagedTask::transposeSquare(Address from, int64_t fromStride, Address to,
                                 int64_t toStride) const {
  auto square = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t index) {
    return (from + index * fromStride).load(b.i32, lanes);
  });
  transpose(square);
  for (int64_t index : llvm::seq(lanes))
    (to + index * toStride).store(square[index]);
}

void StagedTask::stageQueries(Val firstInStrip) const {
  // No tile is staged yet, so its memory holds the rows on their way.
  int64_t rowBytes = sizes.keyWords * 4;
  b.repeat(b.index(lanes), [&](Val lane) {
    b.repeat(b.index(problem.panel.keys.getSteps()), [&](Val step) {
      storeQuery(firstInStrip + lane, step,
                 keys + lane * rowBytes + step * problem.keys.getRecordBytes());
    });
  });
  b.loop(b.index(0), b.index(sizes.keyWords), lanes, [&](Val word) {
    transposeSquare(keys + word * 4, rowBytes,
                    getVectors(queries, sizes.keyWords, firstInStrip, word),
                    sizes.groupRows * 4);
  });
}

void StagedTask::stageTokens(const PanelPart &part, const FloatProduct &product,
                             Val key, function_ref<void(Val, Val)> store) {
  Strip strip = locateStrip(key);
  b.repeat(b.index(part.getSteps()), [&](Val step) {
    StepReader &reader = read(part, strip, step);
    Val scales = part.loadScales(strip.panel, strip.token);
    WeightOperands decode = product.decode(reader);
    if (scales || product.getForm().scale)
      decode = [&](int64_t word) {
        return product.pack([&](int64_t index) {
          Val x = reader.evaluate(part.kernel.layout.getValue(),
                                  word * packing + index);
          return scales ? x * scales : x;
        });
      };
    for (int64_t word : llvm::seq(product.getCodeWords()))
      store(step * product.getCodeWords() + word, decode(word));
  });
}

/// Regroups a word of values so that a lane's numbers are one column's, for
/// adjacent tokens.
Val StagedTask::pairTokens(Val word) const {
  if (packing == 1)
    return word;
  auto order = llvm::map_to_vector(llvm::seq(2 * lanes), [&](int64_t half) {
    return half % lanes * 2 + half / lanes;
  });
  Val halves = word.as(b.i16);
  return b.emit<vector::ShuffleOp>(halves, halves, order).as(b.i32);
}

/// Adding one to an exponent of all ones carries into the sign.
Val StagedTask::findNonFinite(Val bytes) const {
  constexpr int64_t kUnrolled = 8;
  int64_t eachNumber = packing == 1 ? 0x10000 : 0x10001;
  Val carries = b.loop(
      b.index(0), bytes, kUnrolled * wordBytes, splat(0).as(b.i32),
      [&](Val offset, Emitter::Carried soFar) {
        for (int64_t index : llvm::seq(kUnrolled)) {
          Val word = (values + offset + index * wordBytes).load(b.i32, lanes);
          soFar[0] =
              soFar[0] | ((word & 0x7F80 * eachNumber) + 0x80 * eachNumber);
        }
        return soFar;
      })[0];
  return b.emit<vector::ReductionOp>(vector::CombiningKind::OR,
                                     carries | carries << 16) < 0;
}

void StagedTask::stageTile() {
  Val count = min(end - firstKey, sizes.tileKeys);
  b.loop(b.index(0), count, lanes, [&](Val key) {
    stageTokens(
        problem.panel.keys, problem.keys, firstKey + key,
        [&](Val index, Val word) {
          (keys + key * (sizes.keyWords * 4) + index * wordBytes).store(word);
        });
    stageTokens(problem.panel.values, problem.values, firstKey + key,
                [&](Val index, Val word) {
                  (values + key * (sizes.valueWords * 4) + index * wordBytes)
                      .store(pairTokens(word));
                });
  });
  hasNonFinite = findNonFinite(divideCeil(count, b.index(lanes)) *
                               (sizes.valueWords * wordBytes));
}

void StagedTask::multiply(Address vectors, Address scalars, int64_t depth,
                          int64_t depthStride, int64_t tokenStride,
                          MutableArrayRef<Val> running) const {
  for (int64_t index : llvm::seq(depth)) {
    auto rows = llvm::map_to_vector(llvm::seq(tile.strips), [&](int64_t strip) {
      return (getVectors(vectors, b.index(index)) + strip * wordBytes)
          .load(b.i32, lanes);
    });
    Val *sum = running.begin();
    for (int64_t token : llvm::seq(tile.tokens)) {
      Val scalar = problem.keys.broadcast(scalars, index * depthStride +
                                                       token * tokenStride);
      for (Val vector : rows) {
        *sum = problem.keys.multiplyAdd(vector, scalar, *sum);
        ++sum;
      }
    }
  }
}

void StagedTask::computeLogits(Val key, MutableArrayRef<Val> most) const {
  constexpr int64_t kUnrolled = 4;
  Address strip =
      keys + key / lanes * (sizes.keyWords * wordBytes) + key % lanes * 4;
  int64_t words =
      llvm::divideCeilSigned(problem.panel.keys.storage.getSize(), packing);
  Emitter::Carried dots =
      b.loop(b.index(0), b.index(words), kUnrolled,
             Emitter::Carried(tile.strips * tile.tokens, splat(0)),
             [&](Val word, Emitter::Carried running) {
               multiply(getVectors(queries, sizes.keyWords, groupRow, word),
                        strip + word * wordBytes, kUnrolled, lanes, 1, running);
               return running;
             });

  for (int64_t index : llvm::seq(tile.strips))
    for (int64_t token : llvm::seq(tile.tokens)) {
      Address at = getVectors(scores, key + token) + index * wordBytes;
      Val logits =
          getLogits(dots[token * tile.strips + index], groupRow + index * lanes,
                    (firstKey + key + token).to(b.i32), at);
      at.store(logits);
      most[index] = max(logits, most[index]);
    }
}

/// Returns what each strip's earlier sums must be multiplied by.
Emitter::Carried StagedTask::computeWeights(ArrayRef<Val> most) const {
  Emitter::Carried added = b.loop(
      seenBegin, seenEnd, packing, Emitter::Carried(tile.strips, splat(0)),
      [&](Val key, Emitter::Carried running) {
        for (int64_t strip : llvm::seq(tile.strips)) {
          Val word = problem.values.pack([&](int64_t index) {
            Val logit =
                load(getVectors(scores, key + index) + strip * wordBytes);
            Val weight =
                expOfNonPositive(isa, logit - most[strip], op.precision);
            running[strip] = running[strip] + weight;
            return weight;
          });
          (getVectors(weights, key / packing) + strip * wordBytes).store(word);
        }
        return running;
      });

  return llvm::map_to_vector(llvm::seq(tile.strips), [&](int64_t strip) {
    Val at = (groupRow + strip * lanes) * 4;
    Val decay = expOfNonPositive(isa, load(greatest + at) - most[strip]);
    (greatest + at).store(most[strip]);
    (totals + at)
        .store(isa.multiplyAdd(load(totals + at), decay, added[strip]));
    return decay;
  });
}

/// Gives each word of weights a mask for the values that it multiplies.
void StagedTask::storeMasks() const {
  b.loop(seenBegin, seenEnd, packing, [&](Val key) {
    b.loop(b.index(0), b.index(sizes.groupRows * 4), wordBytes, [&](Val strip) {
      auto sees = [&](int64_t index) {
        return getVisibility(load(getVectors(scores, key + index) + strip));
      };
      (getVectors(masks, key / packing) + strip)
          .store(packing == 1 ? sees(0) : sees(0) >> 16 | sees(1) << 16);
    });
  });
}

Emitter::Carried StagedTask::addValues(Val column,
                                       ArrayRef<Val> partial) const {
  // In a staged strip, each column has this many lanes.
  int64_t depth = lanes / packing;
  return b.loop(seenBegin, seenEnd, lanes, partial,
                [&](Val key, Emitter::Carried running) {
                  multiply(getVectors(weights, key / packing),
                           values + key * (sizes.valueWords * 4) +
                               column * (depth * 4),
                           depth, 1, depth, running);
                  return running;
                });
}

/// Adds the terms that `addValues` would, in the same order.
Emitter::Carried StagedTask::addMasked(Val column,
                                       ArrayRef<Val> partial) const {
  int64_t depth = lanes / packing;
  return b.loop(
      seenBegin, seenEnd, packing, partial,
      [&](Val key, Emitter::Carried running) {
        Address scalars = values +
                          key / lanes * (sizes.valueWords * wordBytes) +
                          (column * depth + key % lanes / packing) * 4;
        for (auto [index, sum] : llvm::enumerate(running)) {
          int64_t token = int64_t(index) / tile.strips;
          int64_t strip = int64_t(index) % tile.strips;
          auto get = [&](Address matrix) {
            return (getVectors(matrix, key / packing) + strip * wordBytes)
                .load(b.i32, lanes);
          };
          Val value =
              problem.values.broadcast(scalars, token * depth).as(b.i32);
          sum =
              problem.values.multiplyAdd(get(weights), value & get(masks), sum);
        }
        return running;
      });
}

void StagedTask::weighValues(Val column, ArrayRef<Val> decays,
                             bool masked) const {
  Address first = getVectors(sums, sizes.columns, groupRow, column);
  Emitter::Carried partial;
  for (int64_t index : llvm::seq(tile.strips * tile.tokens))
    partial.push_back(load(first + index * wordBytes) *
                      decays[index % tile.strips]);

  partial = masked ? addMasked(column, partial) : addValues(column, partial);
  for (auto [index, sum] : llvm::enumerate(partial))
    (first + int64_t(index) * wordBytes).store(sum);
}

void StagedTask::attendFromGroup() const {
  auto most = llvm::map_to_vector(llvm::seq(tile.strips), [&](int64_t strip) {
    return load(greatest + (groupRow + strip * lanes) * 4);
  });
  most = b.loop(seenBegin, seenEnd, tile.tokens, most,
                [&](Val key, Emitter::Carried soFar) {
                  computeLogits(key, soFar);
                  return soFar;
                });
  b.when(hasNonFinite, [&] { storeMasks(); });
  Emitter::Carried decays = computeWeights(most);
  auto weighAll = [&](bool masked) {
    b.loop(b.index(0), b.index(problem.panel.values.storage.getSize()),
           tile.tokens,
           [&](Val column) { weighValues(column, decays, masked); });
  };
  b.when(hasNonFinite, [&] { weighAll(true); }, [&] { weighAll(false); });
}

void StagedTask::attendIfVisible() {
  auto getInTile = [&](RowFact fact, Val row) {
    Val key = getFact(fact, row).loadScalar(b.i32).to(b.getIndexType());
    return min(max(key - firstKey, b.index(0)),
               min(end - firstKey, sizes.tileKeys));
  };
  Val first = getInTile(Begin, groupRow);
  Val last = getInTile(End, groupRow + (sizes.groupRows - 1));
  b.when(first < last, [&] {
    seenBegin = first / lanes * lanes;
    seenEnd = divideCeil(last, b.index(lanes)) * lanes;
    if (!hasAddends())
      return attendFromGroup();
    int64_t rowBytes = sizes.tileKeys * 4;
    Val visible = storeAddends(groupRow, sizes.groupRows, firstKey + seenBegin,
                               (seenEnd - seenBegin) / lanes,
                               addends + seenBegin * 4, rowBytes);
    b.when(visible, [&] {
      b.loop(b.index(0), b.index(sizes.groupRows), lanes, [&](Val row) {
        b.loop(seenBegin, seenEnd, lanes, [&](Val key) {
          transposeSquare(addends + row * rowBytes + key * 4, rowBytes,
                          getVectors(scores, key) + row * 4,
                          sizes.groupRows * 4);
        });
      });
      attendFromGroup();
    });
  });
}

void StagedTask::storeResults(Val firstInStrip) const {
  auto getSums = [&](Val column) {
    return getVectors(sums, sizes.columns, firstInStrip, column);
  };
  problem.forEachColumn([&](Val column) {
    transposeSquare(getSums(column), sizes.groupRows * 4, getSums(column),
                    sizes.groupRows * 4);
  });
  b.repeat(min(rowCount - firstInStrip, lanes), [&](Val lane) {
    Val row = firstInStrip + lane;
    auto get = [&](Address floats) {
      return (floats + row * 4).loadScalar(b.f32).broadcast(lanes);
    };
    storeResult(row, {get(greatest), get(totals), [&](Val column) {
                        return load(getSums(column + lane));
                      }});
  });
}

void StagedTask::emit() {
  Val rows = divideCeil(rowCount, b.index(sizes.groupRows)) * sizes.groupRows;
  b.loop(b.index(0), rows, lanes, [&](Val row) {
    stageQueries(row);
    (greatest + row * 4).store(splat(kNoLogit));
    (totals + row * 4).store(splat(0));
  });
  b.loop(b.index(0), rows * (sizes.columns * 4), wordBytes,
         [&](Val offset) { (sums + offset).store(splat(0)); });

  b.loop(begin, end, sizes.tileKeys, [&](Val key) {
    firstKey = key;
    stageTile();
    b.loop(b.index(0), rows, sizes.groupRows, [&](Val row) {
      groupRow = row;
      attendIfVisible();
    });
  });
  b.loop(b.index(0), rowCount, lanes, [&](Val row) { storeResults(row); });
}

std::optional<AttentionSchedule>
bq::getStagedSchedule(const AttentionProblem &problem) {
  // A task is promised 256 KiB. The rest is for seven words a row, and spills.
  constexpr int64_t kMaxStackBytes = 248 << 10;
  Staging sizes(problem);
  if (sizes.stackBytes > kMaxStackBytes)
    return std::nullopt;
  return {
      {"staged", sizes.groups * sizes.groupRows, [&problem, sizes](Val task) {
         StagedTask(problem, sizes, task).emit();
       }}};
}
