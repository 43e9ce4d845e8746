//===- DequantizeKernel.cpp - Decodes all rows, or some -------------------===//
//
// Packed weights have rows across the lanes, and results have columns. So a
// tile is transposed on the way, while its codes are still narrow, and its
// values are then computed and stored a row at a time. Storing to all 16 rows
// at once would thrash one set of the cache when they are a multiple of 4 KiB
// apart.
//
//===----------------------------------------------------------------------===//

#include "BQToVector/StepReader.h"
#include "BQToVector/Transpose.h"
#include "Emit/Numbers.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::bq;

namespace {

/// What a tile holds.
struct TileContents {
  explicit TileContents(const Kernel &kernel);

  const CodeInput *findInput(ExprAttr expr) const {
    const auto *found = llvm::find_if(
        inputs, [&](const CodeInput &input) { return input.expr == expr; });
    return found == inputs.end() ? nullptr : found;
  }

  /// What varies within a vector of results, packed into a unit for each
  /// column. With no inputs, the unit is the finished value.
  SmallVector<CodeInput> inputs;
  int64_t unitBits = 32;
  /// The largest expressions that do not vary, which are stored untransposed.
  SmallVector<ExprAttr> shared;

private:
  bool collect(ExprAttr expr, const Kernel &kernel, DenseSet<ExprAttr> &seen);
};

/// Evaluates one vector of a row, from its units.
class RowEmitter : public WordEmitter {
public:
  RowEmitter(const Kernel &kernel, const TileContents &contents, Val units,
             Address shared)
      : WordEmitter(kernel, units.getEmitter()), contents(contents),
        units(units), shared(shared) {}

private:
  Val emitNew(ExprAttr expr, Element element) override;
  Val readField(ExprAttr field, Element) override {
    return readInput(*contents.findInput(field), 0);
  }
  Val readIndex(ArrayRef<CodeInput> inputs, int64_t) override;
  Val readInput(const CodeInput &input, int64_t position) const {
    return moveBits(units, input.position, position,
                    int64_t(llvm::maxUIntN(input.width)) << position);
  }

  const TileContents &contents;
  Val units;
  Address shared;
};

class StripDecoder {
public:
  StripDecoder(const Kernel &kernel, Value weights, Val matrix, Val firstRow);

  /// Writes `count` of the strip's rows, from `firstLane` on.
  void decode(Val firstLane, Val count, Matrix results, Val firstResultRow);

private:
  static constexpr int64_t kTileRowBytes = 512;

  void readStep(Val step, Val stepInTile, SmallVectorImpl<Val> &words);
  void fillTile(Val firstStep, Val steps);
  Val decodeVector(Val lane, Val stepInTile, int64_t column);
  Address getShared(Val stepInTile, int64_t column) const {
    return shared + (stepInTile * (kStepColumns / lanes) + column / lanes) *
                        (int64_t(contents.shared.size()) * lanes * 4);
  }

  const Kernel &kernel;
  Emitter &b;
  TileContents contents;
  int64_t lanes, stepBytes, tileSteps;
  Panels panels;
  Address units, shared;
};

} // namespace

bool TileContents::collect(ExprAttr expr, const Kernel &kernel,
                           DenseSet<ExprAttr> &seen) {
  const StepFacts &facts = kernel.facts;
  if (!seen.insert(expr).second ||
      (!facts.readsBits(expr) &&
       facts.getGroupSize(expr) >= kernel.isa.getLanes()))
    return true;
  if (facts.getGroupSize(expr) >= kernel.isa.getLanes()) {
    shared.push_back(expr);
    return true;
  }

  const CodeTable *table = facts.getTable(expr);
  bool isGrid = table && table->inputs.front().isGrid() &&
                table->inputs.front().expr == expr;
  if (!isGrid && !expr.isField())
    return facts.readsBits(expr) &&
           llvm::all_of(expr.getOperands(), [&](ExprAttr operand) {
             return collect(operand, kernel, seen);
           });
  CodeInput input = isGrid ? table->inputs.front()
                           : CodeInput{expr, 0, expr.getImmediate(), {}};
  input.position =
      inputs.empty() ? 0 : inputs.back().position + inputs.back().width;
  inputs.push_back(input);
  return input.position + input.width <= (inputs.size() == 1 ? 16 : 8);
}

TileContents::TileContents(const Kernel &kernel) {
  constexpr size_t kMaxShared = 8;
  DenseSet<ExprAttr> seen;
  if (collect(kernel.layout.getValue(), kernel, seen) && !inputs.empty() &&
      shared.size() <= kMaxShared) {
    unitBits = inputs.front().width > 8 ? 16 : 8;
    return;
  }
  inputs.clear();
  shared.clear();
}

Val RowEmitter::emitNew(ExprAttr expr, Element element) {
  if (const auto *found = llvm::find(contents.shared, expr);
      found != contents.shared.end()) {
    int64_t offset =
        (found - contents.shared.begin()) * getIsa().getLanes() * 4;
    return (shared + offset).loadScalar(expr.getFloating() ? b.f32 : b.i32);
  }
  if (const CodeInput *input = contents.findInput(expr);
      input && input->isGrid())
    return lookupValues(input->dictionary, expr.getFloating(),
                        readInput(*input, 0));
  return WordEmitter::emitNew(expr, element);
}

Val RowEmitter::readIndex(ArrayRef<CodeInput> inputs, int64_t) {
  Val index = units.like(0);
  for (const CodeInput &wanted : inputs) {
    const CodeInput *input = contents.findInput(wanted.expr);
    if (!input)
      return {};
    index = index | readInput(*input, wanted.position);
  }
  return index;
}

StripDecoder::StripDecoder(const Kernel &kernel, Value weights, Val matrix,
                           Val firstRow)
    : kernel(kernel), b(matrix.getEmitter()), contents(kernel),
      lanes(kernel.isa.getLanes()),
      stepBytes(kStepColumns * contents.unitBits / 8),
      tileSteps(kTileRowBytes / stepBytes),
      panels(kernel, weights, matrix, firstRow, lanes),
      units(Address::allocateOnStack(b, lanes * kTileRowBytes)),
      shared(Address::allocateOnStack(
          b, tileSteps * kStepColumns * int64_t(contents.shared.size()) * 4)) {}

/// Stores a step's shared values, and appends the words of its units.
void StripDecoder::readStep(Val step, Val stepInTile,
                            SmallVectorImpl<Val> &words) {
  StepIndex index = StepIndex::get(kernel.layout, step);
  panels.advanceTo(index);
  StepReader reader(kernel, panels.getStep(0, index));
  for (int64_t column = 0; column < kStepColumns; column += lanes)
    for (auto [place, expr] : llvm::enumerate(contents.shared))
      (getShared(stepInTile, column) + int64_t(place) * lanes * 4)
          .store(reader.evaluate(expr, column));

  int64_t unitsPerWord = 32 / contents.unitBits;
  for (int64_t column = 0; column < kStepColumns; column += unitsPerWord)
    words.push_back(
        contents.inputs.empty()
            ? reader.evaluate(kernel.layout.getValue(), column).as(b.i32)
            : reader.readIndices(
                  contents.inputs,
                  llvm::to_vector(llvm::seq(column, column + unitsPerWord))));
}

void StripDecoder::fillTile(Val firstStep, Val steps) {
  // A square of narrow units takes more than one step.
  int64_t stepsPerSquare = llvm::divideCeilSigned(lanes * 4, stepBytes);
  b.loop(b.index(0), steps, stepsPerSquare, [&](Val step) {
    SmallVector<Val> words;
    for (int64_t next : llvm::seq(stepsPerSquare))
      readStep(firstStep + min(step + next, steps - 1), step + next, words);
    for (int64_t first = 0; first < int64_t(words.size()); first += lanes) {
      MutableArrayRef<Val> square = MutableArrayRef(words).slice(first, lanes);
      transpose(square);
      for (auto [lane, row] : llvm::enumerate(square))
        (units + step * stepBytes + (int64_t(lane) * kTileRowBytes + first * 4))
            .store(row);
    }
  });
}

Val StripDecoder::decodeVector(Val lane, Val stepInTile, int64_t column) {
  Val loaded = (units + lane * kTileRowBytes + stepInTile * stepBytes +
                column * contents.unitBits / 8)
                   .load(b.getIntegerType(contents.unitBits), lanes)
                   .to(b.i32);
  if (contents.inputs.empty())
    return loaded.as(b.f32);
  return RowEmitter(kernel, contents, loaded,
                    getShared(stepInTile, column) + lane * 4)
      .evaluate(kernel.layout.getValue(), column);
}

void StripDecoder::decode(Val firstLane, Val count, Matrix results,
                          Val firstResultRow) {
  int64_t allSteps = PackedLayout::getStepCount(kernel.type),
          columns = kernel.type.getColumns();
  b.loop(b.index(0), b.index(allSteps), tileSteps, [&](Val firstStep) {
    Val steps = min(b.index(allSteps) - firstStep, tileSteps);
    fillTile(firstStep, steps);
    b.repeat(count, [&](Val row) {
      b.repeat(steps, [&](Val step) {
        for (int64_t column = 0; column < kStepColumns; column += lanes) {
          Val at = (firstStep + step) * kStepColumns + column;
          auto store = [&] {
            Val values = decodeVector(firstLane + row, step, column);
            results.store(firstResultRow + row, at,
                          narrowFromF32(values, results.getElementType()));
          };
          // Only the last step may lack this column.
          if (column <= (columns - 1) % kStepColumns)
            store();
          else
            b.when(at < columns, store);
        }
      });
    });
  });
}

void bq::emitDequantize(const Kernel &kernel, Emitter &b,
                        ValueRange arguments) {
  int64_t lanes = kernel.isa.getLanes(), rows = kernel.type.getMatrixRows();
  int64_t strips = llvm::divideCeilSigned(rows, lanes);
  kernel.parallel(
      "strip", b.index(kernel.type.getMatrices() * strips), [&](Val task) {
        Val matrix = task / strips, firstRow = task % strips * lanes;
        StripDecoder(kernel, arguments[0], matrix, firstRow)
            .decode(b.index(0), min(b.index(rows) - firstRow, lanes),
                    {arguments[1]}, matrix * rows + firstRow);
      });
}

void bq::emitGather(const Kernel &kernel, Emitter &b, ValueRange arguments) {
  int64_t lanes = kernel.isa.getLanes();
  kernel.parallel(
      "row", b.emit<memref::DimOp>(arguments[1], 0), [&](Val token) {
        Val row = b.emit<memref::LoadOp>(arguments[1], Value(token))
                      .to(b.getIndexType());
        StripDecoder(kernel, arguments[0], b.index(0), row / lanes * lanes)
            .decode(row % lanes, b.index(1), {arguments[2]}, token);
      });
}
