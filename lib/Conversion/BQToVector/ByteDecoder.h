//===- ByteDecoder.h - Decodes integer codes, four at a time ----*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOVECTOR_BYTEDECODER_H
#define BQ_LIB_CONVERSION_BQTOVECTOR_BYTEDECODER_H

#include "BQToVector/StepReader.h"
#include "bq/Analysis/NormalForm.h"

namespace mlir::bq {

/// Gives the bytes of an integer form for one step of one strip. Everything
/// works on whole words, so each instruction decodes four columns of each row.
class ByteDecoder {
public:
  ByteDecoder(const IntegerForm &form, StepReader &reader)
      : form(form), reader(reader), b(reader.getEmitter()),
        isa(reader.getIsa()) {}

  /// The word that holds columns `4 * quad` to `4 * quad + 3`.
  Val decode(int64_t quad);

private:
  Bits readGrid(const CodeInput &grid, int64_t column);
  Bits permuteGrid(const CodeInput &grid, int64_t column, int64_t gridColumn);
  Bits gatherGrid(const CodeInput &grid, int64_t column, int64_t gridColumn);
  Val lookupBytes(ArrayRef<uint8_t> table, Val lowIndex, Val highIndex,
                  bool mayWrap);

  const IntegerForm &form;
  StepReader &reader;
  Emitter &b;
  const VectorIsa &isa;
  /// By grid, the first column that shares the lookup, and the table's part.
  DenseMap<std::tuple<ExprAttr, int64_t, int64_t>, Val> gridWords;
};

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOVECTOR_BYTEDECODER_H
