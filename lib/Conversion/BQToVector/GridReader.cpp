//===- GridReader.cpp - Looks up codebook entries -------------------------===//

#include "BQToVector/GridReader.h"

#include "BQToVector/StepReader.h"

using namespace mlir;
using namespace mlir::bq;

/// Returns a grid with its entries replaced by their places in the dictionary,
/// and some columns of each row packed into an integer. `getShift` gives where
/// a column goes, if anywhere.
template <typename Entry>
static SmallVector<Entry>
compressGrid(const CodeInput &grid,
             function_ref<std::optional<int64_t>(int64_t)> getShift) {
  DenseElementsAttr table = grid.expr.getTable();
  int64_t rows = table.getType().getDimSize(0);
  int64_t columns = table.getType().getDimSize(1);
  SmallVector<Entry> compressed(llvm::PowerOf2Ceil(rows));
  for (int64_t column : llvm::seq(columns))
    if (std::optional<int64_t> shift = getShift(column))
      for (int64_t row : llvm::seq(rows)) {
        double entry = getTableEntry(table, row * columns + column);
        uint32_t place =
            llvm::find(grid.dictionary, entry) - grid.dictionary.begin();
        compressed[row] |= Entry(place << *shift);
      }
  return compressed;
}

/// Looks up four of each row's indices at once, with a byte for each.
Bits GridReader::permuteGrid(const CodeInput &grid, int64_t column,
                             int64_t gridColumn) {
  ExprAttr index = grid.expr.getOperand(0);
  int64_t group = std::min<int64_t>(reader.getFacts().getGroupSize(index), 8);
  int64_t first = column - column % (4 * group);
  int64_t perByte = 8 / grid.width, part = gridColumn / perByte;

  Val &word = words[{grid.expr, first, part}];
  if (!word) {
    int64_t columns[] = {first, first + group, first + 2 * group,
                         first + 3 * group};
    auto table =
        compressGrid<uint8_t>(grid, [&](int64_t at) -> std::optional<int64_t> {
          if (at / perByte != part)
            return std::nullopt;
          return at % perByte * grid.width;
        });
    Val low = reader.readUnits(index, columns);
    word = reader.getIsa().lookupBytes(
        table, low, reader.readUnits(index, columns, 0, /*firstBit=*/8));
  }
  return {word,
          (column - first) / group * 8 + gridColumn % perByte * grid.width};
}

/// Looks up one index of each row, fetching eight columns as the nibbles of a
/// word. Adjacent columns get adjacent bytes.
Bits GridReader::gatherGrid(const CodeInput &grid, int64_t column,
                            int64_t gridColumn) {
  ExprAttr index = grid.expr.getOperand(0);
  int64_t first = column - column % reader.getFacts().getGroupSize(index);
  auto getShift = [](int64_t at) { return at % 4 * 8 + at % 8 / 4 * 4; };

  Val &word = words[{grid.expr, first, gridColumn / 8}];
  if (!word) {
    auto table =
        compressGrid<int32_t>(grid, [&](int64_t at) -> std::optional<int64_t> {
          if (at / 8 != gridColumn / 8)
            return std::nullopt;
          return getShift(at);
        });
    auto entries = reader.getEmitter().getI32TensorAttr(table);
    // Indices that are loaded one by one need not be taken out of a vector.
    SmallVector<Val> indices;
    if (!reader.getIsa().hasGather())
      indices = reader.readByteOfEachRow(index, column);
    word = indices.empty() ? reader.getIsa().lookupWords(
                                 entries, reader.evaluate(index, column))
                           : lookupEachLane(entries, indices);
  }
  return {word, getShift(gridColumn)};
}

Bits GridReader::read(const CodeInput &grid, int64_t column) {
  // Up to this many permutes are faster than the gathers that they replace.
  constexpr int64_t kMaxPermutes = 16;
  int64_t gridColumn =
      reader.getFacts().getRange(grid.expr.getOperand(1), column).min;
  int64_t rows = grid.expr.getTable().getType().getDimSize(0);
  return rows <= kMaxPermutes * reader.getIsa().getPermuteSize() &&
                 reader.getIsa().getPermuteSize() > 16
             ? permuteGrid(grid, column, gridColumn)
             : gatherGrid(grid, column, gridColumn);
}
