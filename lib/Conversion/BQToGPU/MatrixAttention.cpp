//===- MatrixAttention.cpp - Attention with matrix instructions -----------===//
//
// A team has 16 rows, the left operand of both products, and takes keys in
// pairs of panels. A *part* is what a team decodes at once: a step of the keys
// of both panels, or 64 columns of the values of one.
//
// Quad `q` reads keys `4 * (q / 2)` on of panel `q % 2`. That leaves quarter
// `t` with the logits of keys `4t` on in each panel, and four adjacent tokens
// of values are one load. So neither weights nor values need a transpose.
//
// With few rows, each team *streams* its own keys, straight into registers.
// With many, the teams have their own rows, and share the parts that they have
// decoded and *staged* in workgroup memory.
//
//===----------------------------------------------------------------------===//

#include "BQToGPU/AttentionTile.h"
#include "Emit/Numbers.h"

#include <cmath>

using namespace mlir;
using namespace mlir::bq;

static constexpr int64_t kPairKeys = 2 * kPanelRows;
static constexpr int64_t kPartColumns = 64;
/// A part is eight right operands.
static constexpr int64_t kPartTiles = 8;
/// A step of a team's queries.
static constexpr int64_t kQueryBytes = 8 * MatrixUnit::kRegisterBytes;
static constexpr int64_t kStreamingTeams = 4;

static int64_t countValueParts(const AttentionPlan &plan) {
  return llvm::divideCeilSigned(std::min(plan.panels.values.storage.getSize(),
                                         AttentionPlan::kSliceColumns),
                                kPartColumns);
}

namespace {

/// What a thread has of its two rows.
struct Sums {
  static Sums fromRegisters(ArrayRef<Val> registers) {
    return {Registers(registers.take_front(2)),
            Registers(registers.slice(2, 2)),
            Registers(registers.drop_front(4))};
  }
  Registers toRegisters() const {
    return llvm::to_vector(llvm::concat<const Val>(peaks, totals, values));
  }

  /// The totals cover only the thread's own keys.
  Registers peaks, totals, values;
};

class Team {
public:
  Team(const AttentionTile &tile, Val firstRow);

protected:
  Sums getEmpty() const;
  /// The left operands of a step of the queries pass through workgroup memory.
  void stageQueries(Val step, Bytes buffer) const;
  Registers loadQueries(int64_t step, Bytes buffer) const;

  Registers fetchKeys(Val firstKey, Val step) const;
  Registers fetchValues(Val firstKey, Val part) const;
  /// Two registers for each of four tiles of keys, at each of two depths.
  Registers decodeKeys(ArrayRef<Val> words) const;
  /// Two registers for each of eight tiles of columns.
  Registers decodeValues(ArrayRef<Val> words, Val firstKey) const;

  /// Takes in the products of some pairs of panels, and gives the weights as
  /// left operands, one for each panel.
  Registers weigh(Registers products, Val firstKey, Sums &sums) const;
  /// Gives each run of the thread's columns of a row.
  void
  finish(const Sums &sums,
         function_ref<void(int64_t row, Val column, const Partial &)>) const;
  /// The whole workgroup calls this, after it has stored its results.
  void restoreNonFinite() const;

  const AttentionTile &tile;
  const AttentionPlan &plan;
  const Thread &thread;
  const MatrixUnit &unit;
  Emitter &b;
  int64_t steps, valueParts;
  AttentionTile::Row rows[2];

private:
  Val pack(const CacheSide &side, Val low, Val high) const;
  Registers getLogits(Registers products, Val firstKey) const;
  Registers clearNonFinite(Registers operands, Val firstKey) const;
  /// The last word of shared memory is set once a value has been cleared.
  Bytes getFlag() const {
    return thread.shared + (tile.schedule.sharedBytes - 4);
  }
};

struct StreamedSchedule : GpuAttentionSchedule {
  explicit StreamedSchedule(const AttentionPlan &plan);
  void emit(const AttentionTile &tile) const override;

  /// A team's values for a row, then its peak and its total.
  static constexpr int64_t kRowBytes = (AttentionPlan::kSliceColumns + 4) * 4;
};

class StreamingTeam : Team {
public:
  explicit StreamingTeam(const AttentionTile &tile)
      : Team(tile, tile.b.index(0)) {}

  void emit() const;

private:
  Sums attend(Val firstKey, Sums sums) const;
  void mergeTeams(const Sums &sums) const;
};

struct StagedSchedule : GpuAttentionSchedule {
  explicit StagedSchedule(const AttentionPlan &plan);
  void emit(const AttentionTile &tile) const override;

  int64_t teams = 8;
  /// How many parts of keys, and of values, there are for a turn of the loop.
  int64_t keyParts, valueParts;
};

class StagingTeam : Team {
public:
  StagingTeam(const AttentionTile &tile, const StagedSchedule &schedule)
      : Team(tile, tile.thread.getTeam() * MatrixUnit::kRows),
        schedule(schedule) {}

  void emit() const;

private:
  /// Visits the team's share of the parts.
  void forEachPart(function_ref<void(bool isKeys, Val part)> visit) const;
  Registers fetch(Val firstKey) const;
  void stage(ArrayRef<Val> words, Val firstKey, Bytes buffer) const;
  Sums sweep() const;

  const StagedSchedule &schedule;
};

} // namespace

//===----------------------------------------------------------------------===//
// What both schedules do
//===----------------------------------------------------------------------===//

Team::Team(const AttentionTile &tile, Val firstRow)
    : tile(tile), plan(tile.plan), thread(tile.thread),
      unit(*plan.isa.getMatrixUnit()), b(tile.b),
      steps(llvm::divideCeilSigned(plan.panels.keys.storage.getSize(),
                                   kStepColumns)),
      valueParts(countValueParts(plan)),
      rows{tile.getRow(firstRow + thread.getQuad()),
           tile.getRow(firstRow + thread.getQuad() + 8)} {
  getFlag().store(b.constant(b.i32, 0));
  emitBarrier(b);
}

Sums Team::getEmpty() const {
  Partial empty = Softmax::getEmpty(b, valueParts * kPartTiles * 4);
  return {Registers(2, empty.peak), Registers(2, empty.total), empty.values};
}

void Team::stageQueries(Val step, Bytes buffer) const {
  Val column = step * kStepColumns + thread.getQuarter() * kOctetColumns;
  Registers octets[] = {tile.loadQuery(rows[0], column),
                        tile.loadQuery(rows[1], column)};
  Registers words;
  for (int64_t first = 0; first < kOctetColumns; first += 2)
    for (const Registers &octet : octets)
      words.push_back(unit.packBF16(octet[first], octet[first + 1]));
  Bytes own = buffer + step * kQueryBytes + thread.getLane() * kVectorBytes;
  own.store(ArrayRef(words).take_front(4));
  (own + kQueryBytes / 2).store(ArrayRef(words).drop_front(4));
}

Registers Team::loadQueries(int64_t step, Bytes buffer) const {
  Bytes own = buffer + thread.getLane() * kVectorBytes + step * kQueryBytes;
  Registers words = own.loadWords(kVectorBytes);
  words.append((own + kQueryBytes / 2).loadWords(kVectorBytes));
  return words;
}

Registers Team::fetchKeys(Val firstKey, Val step) const {
  Val quad = thread.getQuad();
  return plan.panels.keys.fetch(tile.locate(firstKey + quad % 2 * kPanelRows),
                                quad / 2 * kThreadRows, kThreadRows, step,
                                thread.getQuarter());
}

Registers Team::fetchValues(Val firstKey, Val part) const {
  const CacheSide &side = plan.panels.values;
  Val step = tile.firstStep + part * (kPartColumns / kStepColumns) +
             thread.getQuad() / kQuadSize;
  if (side.steps % (valueParts * kPartColumns / kStepColumns) != 0)
    step = min(step, side.steps - 1);
  return side.fetch(tile.locate(firstKey), thread.getQuarter() * kThreadRows,
                    kThreadRows, step, thread.getQuad() % kQuadSize);
}

Val Team::pack(const CacheSide &side, Val low, Val high) const {
  return side.storage.getScaled() ? unit.packBF16(low, high)
                                  : side.layout.packBF16(unit, low, high);
}

Registers Team::decodeKeys(ArrayRef<Val> words) const {
  const CacheSide &side = plan.panels.keys;
  auto keys = side.decode(plan.isa, words, thread.getQuarter());
  Registers operands;
  for (int64_t first : {0, 4})
    for (const Registers &key : keys)
      for (int64_t column : {first, first + 2})
        operands.push_back(pack(side, key[column], key[column + 1]));
  return operands;
}

Registers Team::decodeValues(ArrayRef<Val> words, Val firstKey) const {
  const CacheSide &side = plan.panels.values;
  auto values = side.decode(plan.isa, words, thread.getQuad() % kQuadSize);
  Registers operands;
  for (int64_t column : llvm::seq(kOctetColumns))
    for (int64_t key : {0, 2})
      operands.push_back(
          pack(side, values[key][column], values[key + 1][column]));
  return b.choose(
      tile.areSeenByAll(firstKey.to(b.i32), kPanelRows),
      [&] { return operands; },
      [&] { return clearNonFinite(operands, firstKey); });
}

/// A weight of zero does not hide a value that is not finite. So where a row
/// may not see one, it becomes zero, and `restoreNonFinite` makes up for that.
Registers Team::clearNonFinite(Registers operands, Val firstKey) const {
  Val first = (firstKey + thread.getQuarter() * kThreadRows).to(b.i32);
  Val zero = b.constant(b.i32, 0), found[] = {zero, zero};
  for (auto [index, pair] : llvm::enumerate(operands)) {
    // Only an exponent of all ones carries into the sign.
    Val marks = ((pair & 0x7F807F80) + 0x00800080) >> 15 & 0x00010001;
    pair = pair & (marks * 0xFFFF ^ marks.like(-1));
    found[index % 2] = found[index % 2] | marks;
  }
  // What a slot outside the span holds is nobody's value.
  Val matters = zero;
  for (int64_t key : llvm::seq(kThreadRows))
    matters = matters | select(tile.isInSpan(first + key),
                               found[key / 2] & 1 << key % 2 * 16, zero);
  b.when(zero < matters, [&] { getFlag().store(matters); });
  return operands;
}

void Team::restoreNonFinite() const {
  const CacheSide &side = plan.panels.values;
  int64_t octets = valueParts * kPartColumns / kOctetColumns;
  Val zero = b.constant(b.f32, 0);
  auto restore = [&](Val index) {
    AttentionTile::Row row = tile.getRow(index / octets);
    Val octet = index % octets, quarter = octet % kQuadSize;
    Val step = min(tile.firstStep + octet / kQuadSize, side.steps - 1);
    Registers sums = b.loop(
        max(tile.begin, row.begin.to(index.getType())),
        min(tile.end, row.end.to(index.getType())), 1,
        Registers(kOctetColumns, zero), [&](Val key, Registers sums) {
          Val isSeen =
              zero.like(-INFINITY) < tile.getLogit(row, key.to(b.i32), zero);
          Registers values = side.decodeToken(plan.isa, tile.locate(key),
                                              key % kPanelRows, step, quarter);
          for (auto [sum, value] : llvm::zip(sums, values)) {
            Val x = roundToBF16(value);
            sum = sum +
                  select(isSeen, select(isEqual(x - x, zero), zero, x), zero);
          }
          return sums;
        });
    for (int64_t column : llvm::seq(kOctetColumns))
      b.when(
          isEqual(sums[column], zero), [] {},
          [&] {
            tile.overwrite(row, octet * kOctetColumns + column, sums[column]);
          });
  };
  emitBarrier(b);
  b.when(b.constant(b.i32, 0) < getFlag().load(b.i32, 1)[0], [&] {
    b.loop(thread.index, b.index(tile.schedule.rows * octets),
           tile.schedule.threads, restore);
  });
}

Registers Team::getLogits(Registers products, Val firstKey) const {
  Val own = (firstKey + thread.getQuarter() * kThreadRows).to(b.i32);
  auto map = [&](auto apply) {
    return llvm::map_to_vector(llvm::seq(std::ssize(products)), [&](int64_t i) {
      Val key = own + (i / 16 * kPairKeys + i % 2 * kPanelRows + i / 4 % 4);
      return apply(rows[i / 2 % 2], key, products[i]);
    });
  };
  products = map([&](const AttentionTile::Row &row, Val key, Val product) {
    return tile.getLogit(row, key, product);
  });
  // Most keys are far from the ends of what a row sees.
  Val first = firstKey.to(b.i32), end = first + std::ssize(products) * 2;
  return b.choose((first < max(rows[0].begin, rows[1].begin)) |
                      (min(rows[0].end, rows[1].end) < end),
                  [&] { return map(AttentionTile::hideOutside); },
                  [&] { return products; });
}

Registers Team::weigh(Registers products, Val firstKey, Sums &sums) const {
  Registers logits = getLogits(std::move(products), firstKey);
  for (int64_t row : llvm::seq(2)) {
    auto forEachOwn = [&](Registers &registers,
                          function_ref<void(Val &)> apply) {
      for (size_t first = row * 2; first < registers.size(); first += 4)
        llvm::for_each(MutableArrayRef(registers).slice(first, 2), apply);
    };
    Val peak = sums.peaks[row];
    forEachOwn(logits, [&](Val &logit) { peak = maxNumber(peak, logit); });
    peak = plan.isa.reduceQuad(peak, maxNumber);
    Val origin = Softmax::getOrigin(peak);
    Val factor =
        tile.softmax.weigh(std::exchange(sums.peaks[row], peak), origin);
    forEachOwn(sums.values, [&](Val &sum) { sum = sum * factor; });
    Val &total = sums.totals[row];
    total = total * factor;
    forEachOwn(logits, [&](Val &logit) {
      logit = tile.softmax.weigh(logit, origin);
      total = total + logit;
    });
  }

  Registers weights;
  for (size_t pair = 0; pair < logits.size(); pair += 16)
    for (int64_t panel : llvm::seq(2))
      for (int64_t key : {0, 2})
        for (int64_t row : llvm::seq(2)) {
          size_t first = pair + key * 4 + row * 2 + panel;
          weights.push_back(unit.packBF16(logits[first], logits[first + 4]));
        }
  return weights;
}

void Team::finish(
    const Sums &sums,
    function_ref<void(int64_t, Val, const Partial &)> give) const {
  for (int64_t row : llvm::seq(2)) {
    Val total = plan.isa.reduceQuad(sums.totals[row], std::plus<>());
    for (int64_t part : llvm::seq(valueParts)) {
      Partial partial{sums.peaks[row], total, {}};
      for (int64_t octet : llvm::seq(2))
        for (int64_t column : llvm::seq(kPartTiles))
          partial.values.push_back(
              sums.values[(part * kPartTiles + column) * 4 + row * 2 + octet]);
      give(row, thread.getQuarter() * (2 * kOctetColumns) + part * kPartColumns,
           partial);
    }
  }
}

//===----------------------------------------------------------------------===//
// Few rows
//===----------------------------------------------------------------------===//

Sums StreamingTeam::attend(Val firstKey, Sums sums) const {
  // Loads run this many registers ahead of the part that is being used.
  constexpr int64_t kWordsAhead = 48;
  int64_t parts = steps + 2 * valueParts, wordsAhead = 0;
  auto getPanelKey = [&](int64_t part) {
    return firstKey + (part - steps) / valueParts * kPanelRows;
  };
  SmallVector<Registers, 0> fetched;
  auto take = [&](int64_t part) {
    for (int64_t next = std::ssize(fetched);
         next < parts && (next == part || wordsAhead < kWordsAhead); ++next) {
      fetched.push_back(
          next < steps ? fetchKeys(firstKey, b.index(next))
                       : fetchValues(getPanelKey(next),
                                     b.index((next - steps) % valueParts)));
      wordsAhead += std::ssize(fetched.back());
    }
    wordsAhead -= std::ssize(fetched[part]);
    return fetched[part];
  };
  auto multiply = [&](ArrayRef<Val> lhs, ArrayRef<Val> rhs,
                      MutableArrayRef<Val> into) {
    for (size_t tile : llvm::seq(rhs.size() / 2))
      llvm::copy(unit.multiply(MatrixUnit::Operands::BF16, lhs,
                               rhs.slice(tile * 2, 2), into.slice(tile * 4, 4)),
                 into.begin() + tile * 4);
  };

  Registers products(16, b.constant(b.f32, 0));
  for (int64_t step : llvm::seq(steps)) {
    Registers keys = decodeKeys(take(step));
    Registers queries = loadQueries(step, thread.shared);
    for (int64_t depth : llvm::seq(2))
      multiply(ArrayRef(queries).slice(depth * 4, 4),
               ArrayRef(keys).slice(depth * 8, 8), products);
  }
  Registers weights = weigh(products, firstKey, sums);
  for (int64_t index : llvm::seq(2 * valueParts))
    multiply(ArrayRef(weights).slice(index / valueParts * 4, 4),
             decodeValues(take(steps + index), getPanelKey(steps + index)),
             MutableArrayRef(sums.values)
                 .drop_front(index % valueParts * kPartTiles * 4));
  return sums;
}

void StreamingTeam::mergeTeams(const Sums &sums) const {
  constexpr int64_t kSumsOffset = AttentionPlan::kSliceColumns * 4, kRun = 4;
  auto locate = [&](Val team, Val row) {
    return thread.shared +
           (team * MatrixUnit::kRows + row) * StreamedSchedule::kRowBytes;
  };
  finish(sums, [&](int64_t row, Val column, const Partial &partial) {
    b.when(rows[row].isReal, [&] {
      Bytes place = locate(thread.getTeam(), thread.getQuad() + row * 8);
      (place + column * 4).store(partial.values);
      (place + kSumsOffset).store({partial.peak, partial.total});
    });
  });
  emitBarrier(b);
  int64_t runs = valueParts * kPartColumns / kRun;
  b.loop(thread.index, b.index(MatrixUnit::kRows * runs),
         kStreamingTeams * kTeamSize, [&](Val index) {
           AttentionTile::Row row = tile.getRow(index / runs);
           Val column = index % runs * kRun;
           auto get = [&](Val team) {
             Bytes place = locate(team, index / runs);
             Registers own = (place + kSumsOffset).load(b.f32, 2);
             return Partial{own[0], own[1],
                            (place + column * 4).load(b.f32, kRun)};
           };
           b.when(row.isReal, [&] {
             tile.store(row, column,
                        tile.softmax.mergeAll(b.index(0),
                                              b.index(kStreamingTeams), 1, kRun,
                                              get));
           });
         });
}

void StreamingTeam::emit() const {
  b.loop(thread.getTeam(), b.index(steps), kStreamingTeams,
         [&](Val step) { stageQueries(step, thread.shared); });
  emitBarrier(b);
  Registers sums = b.loop(
      tile.begin + thread.getTeam() * kPairKeys, tile.end,
      kStreamingTeams * kPairKeys, getEmpty().toRegisters(),
      [&](Val firstKey, const Registers &carried) {
        return attend(firstKey, Sums::fromRegisters(carried)).toRegisters();
      });
  // The sums take the place of the queries.
  emitBarrier(b);
  mergeTeams(Sums::fromRegisters(sums));
  restoreNonFinite();
}

StreamedSchedule::StreamedSchedule(const AttentionPlan &plan) {
  name = "attend_streamed";
  rows = MatrixUnit::kRows;
  limit = 2 * rows;
  keys = kStreamingTeams * kPairKeys;
  threads = kStreamingTeams * kTeamSize;
  sharedBytes = std::max(kStreamingTeams * rows * kRowBytes,
                         rows * plan.panels.keys.steps * kStepColumns * 2) +
                kVectorBytes;
  occupancy = 2;
}

void StreamedSchedule::emit(const AttentionTile &tile) const {
  StreamingTeam(tile).emit();
}

//===----------------------------------------------------------------------===//
// Many rows
//===----------------------------------------------------------------------===//

static constexpr int64_t kPartBytes =
    kPartTiles * 2 * MatrixUnit::kRegisterBytes;

/// Where teams outnumber what is left, some do the last part again.
void StagingTeam::forEachPart(function_ref<void(bool, Val)> visit) const {
  for (bool isKeys : {true, false}) {
    int64_t parts = isKeys ? schedule.keyParts : schedule.valueParts;
    for (int64_t first = 0; first < parts; first += schedule.teams)
      visit(isKeys, min(thread.getTeam() + first, parts - 1));
  }
}

Registers StagingTeam::fetch(Val firstKey) const {
  Registers words;
  forEachPart([&](bool isKeys, Val part) {
    words.append(
        isKeys ? fetchKeys(firstKey + part / steps * kPairKeys, part % steps)
               : fetchValues(firstKey + part / valueParts * kPanelRows,
                             part % valueParts));
  });
  return words;
}

void StagingTeam::stage(ArrayRef<Val> words, Val firstKey, Bytes buffer) const {
  Bytes own = buffer + thread.getLane() * 4;
  forEachPart([&](bool isKeys, Val part) {
    size_t count = (isKeys ? plan.panels.keys : plan.panels.values)
                       .countWords(kThreadRows);
    ArrayRef<Val> fetched = words.take_front(count);
    words = words.drop_front(count);
    Registers operands =
        isKeys
            ? decodeKeys(fetched)
            : decodeValues(fetched, firstKey + part / valueParts * kPanelRows);
    int64_t tiles =
        isKeys ? schedule.keys / MatrixUnit::kColumns : valueParts * kPartTiles;
    Bytes first =
        isKeys ? own + MatrixUnit::getStagedOffset(part % steps * 2,
                                                   part / steps * 4, tiles, 0)
               : own + (part + schedule.keyParts) * kPartBytes;
    int64_t side = isKeys ? 4 : kPartTiles;
    for (int64_t word : llvm::seq(std::ssize(operands)))
      (first + MatrixUnit::getStagedOffset(word / 2 / side, word / 2 % side,
                                           tiles, word % 2))
          .store(operands[word]);
  });
  unit.publishStaged(b);
}

/// While the teams multiply by one buffer, they decode into the other, and load
/// what they will decode after that.
Sums StagingTeam::sweep() const {
  int64_t keys = schedule.keys;
  int64_t bufferBytes = (schedule.keyParts + schedule.valueParts) * kPartBytes;
  auto getBuffer = [&](Val firstKey) {
    return thread.shared + firstKey / keys % 2 * bufferBytes;
  };
  Registers words = fetch(tile.begin);
  // Queries must not stay in registers: ptxas 13.0 may reuse those of a
  // warpgroup's left operand, though the next turn needs them.
  Bytes queries = thread.shared + thread.getTeam() * (steps * kQueryBytes) +
                  2 * bufferBytes;
  for (int64_t step : llvm::seq(steps))
    stageQueries(b.index(step), queries);
  stage(words, tile.begin, getBuffer(tile.begin));
  Registers initial = getEmpty().toRegisters();
  size_t count = initial.size();
  initial.append(fetch(tile.begin + keys));

  auto attend = [&](Val firstKey, const Registers &carried) {
    Sums sums = Sums::fromRegisters(ArrayRef(carried).take_front(count));
    Bytes buffer = getBuffer(firstKey);
    emitBarrier(b);
    Registers products(keys / 2), lhs;
    for (int64_t step : llvm::seq(steps))
      lhs.append(loadQueries(step, queries));
    unit.startStaged(lhs, buffer, thread.getLane(), products);
    unit.finishStaged(products);
    Registers weights = weigh(products, firstKey, sums);
    unit.startStaged(weights, buffer + schedule.keyParts * kPartBytes,
                     thread.getLane(), sums.values);
    stage(ArrayRef(carried).drop_front(count), firstKey + keys,
          getBuffer(firstKey + keys));
    Registers next = fetch(firstKey + 2 * keys);
    unit.finishStaged(sums.values);
    Registers registers = sums.toRegisters();
    registers.append(next);
    return registers;
  };
  Registers last = b.loop(tile.begin, tile.end, keys, initial, attend);
  return Sums::fromRegisters(ArrayRef(last).take_front(count));
}

void StagingTeam::emit() const {
  Registers sums = b.choose(
      tile.begin < tile.end, [&] { return sweep().toRegisters(); },
      [&] { return getEmpty().toRegisters(); });
  finish(Sums::fromRegisters(sums),
         [&](int64_t row, Val column, const Partial &partial) {
           tile.store(rows[row], column, partial);
         });
  restoreNonFinite();
}

StagedSchedule::StagedSchedule(const AttentionPlan &plan) {
  name = "attend_staged";
  int64_t steps =
      llvm::divideCeilSigned(plan.panels.keys.storage.getSize(), kStepColumns);
  // Long queries, and the loads of masks, leave fewer registers for logits.
  const Attention &attention = plan.attention;
  int64_t pairs = steps > 4 || attention.mask || attention.bias ? 1 : 2;
  keys = pairs * kPairKeys;
  keyParts = pairs * steps;
  valueParts = pairs * 2 * countValueParts(plan);
  auto getSharedBytes = [&] {
    return 2 * (keyParts + valueParts) * kPartBytes +
           teams * steps * kQueryBytes + kVectorBytes;
  };
  if (getSharedBytes() > plan.isa.target.sharedBytes)
    teams /= 2;
  rows = teams * MatrixUnit::kRows;
  threads = teams * kTeamSize;
  sharedBytes = getSharedBytes();
}

void StagedSchedule::emit(const AttentionTile &tile) const {
  StagingTeam(tile, *this).emit();
}

AttentionSchedules bq::getMatrixSchedules(const AttentionPlan &plan) {
  // A staged product has all of a query in registers.
  constexpr int64_t kMaxStagedSize = 256;
  AttentionSchedules schedules;
  schedules.push_back(std::make_unique<StreamedSchedule>(plan));
  if (plan.panels.keys.storage.getSize() <= kMaxStagedSize)
    schedules.push_back(std::make_unique<StagedSchedule>(plan));
  return schedules;
}
