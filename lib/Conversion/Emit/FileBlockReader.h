//===- FileBlockReader.h - Reads blocks as files store them -----*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_EMIT_FILEBLOCKREADER_H
#define BQ_LIB_CONVERSION_EMIT_FILEBLOCKREADER_H

#include "Emit/ExprEmitter.h"

namespace mlir::bq {

/// Reads the fields of the block that starts at `firstByte` of some storage,
/// which is `unitCount` little-endian units of 1 or 4 bytes.
class FileBlockReader : public ExprEmitter {
public:
  /// `loadUnit` takes an index, and gives a scalar or a vector.
  FileBlockReader(const FormatFacts &facts, Val firstByte, int64_t unitBytes,
                  int64_t unitCount, std::function<Val(Val)> loadUnit)
      : ExprEmitter(firstByte.getEmitter(), facts), firstByte(firstByte),
        unitBits(unitBytes * 8), unitCount(unitCount),
        loadUnit(std::move(loadUnit)) {}
  /// Reads known elements of a block that is held in i32s.
  FileBlockReader(const FormatFacts &facts, const SmallVector<Val> &words);

private:
  Val readField(ExprAttr field, Element element) override;
  int64_t getLatestShift(ExprAttr field, Val shift) const;

  Val firstByte;
  int64_t unitBits, unitCount;
  std::function<Val(Val)> loadUnit;
};

/// Gives an element of a row of blocks, whose bytes `loadByte` reads.
Val decodeElement(FormatAttr format, int64_t rowBytes, Val column,
                  function_ref<Val(Val)> loadByte);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_EMIT_FILEBLOCKREADER_H
