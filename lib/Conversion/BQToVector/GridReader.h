//===- GridReader.h - Looks up codebook entries -----------------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOVECTOR_GRIDREADER_H
#define BQ_LIB_CONVERSION_BQTOVECTOR_GRIDREADER_H

#include "bq/Analysis/CodeTable.h"
#include "bq/Conversion/Emitter.h"

namespace mlir::bq {

class StepReader;

/// Some bits of a word.
struct Bits {
  Val word;
  int64_t shift = 0;
};

/// Reads the grids of one step. A grid has few distinct entries, so its table
/// shrinks to a few bits for each, and one lookup serves several columns.
class GridReader {
public:
  explicit GridReader(StepReader &reader) : reader(reader) {}

  /// Finds the place in `grid.dictionary` of each row's entry for a column.
  Bits read(const CodeInput &grid, int64_t column);

private:
  Bits permuteGrid(const CodeInput &grid, int64_t column, int64_t gridColumn);
  Bits gatherGrid(const CodeInput &grid, int64_t column, int64_t gridColumn);

  StepReader &reader;
  /// By grid, the first column that shares the lookup, and the table's part.
  DenseMap<std::tuple<ExprAttr, int64_t, int64_t>, Val> words;
};

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOVECTOR_GRIDREADER_H
