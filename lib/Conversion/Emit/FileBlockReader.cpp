//===- FileBlockReader.cpp - Reads blocks as files store them -------------===//

#include "Emit/FileBlockReader.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::bq;

FileBlockReader::FileBlockReader(const FormatFacts &facts,
                                 const SmallVector<Val> &words)
    : FileBlockReader(facts, words.front().getEmitter().index(0),
                      /*unitBytes=*/4, std::ssize(words), [words](Val word) {
                        return words[*getConstantIntValue(Value(word))];
                      }) {}

/// How far into a unit the field may start.
int64_t FileBlockReader::getLatestShift(ExprAttr field, Val shift) const {
  if (std::optional<int64_t> known = getConstantIntValue(Value(shift)))
    return *known;
  int64_t inByte = 0;
  for (int64_t element : llvm::seq(facts.getElements()))
    inByte =
        std::max(inByte, facts.getRange(field.getOperand(0), element).min % 8);
  return unitBits - 8 + inByte;
}

Val FileBlockReader::readField(ExprAttr field, Element element) {
  int64_t width = field.getImmediate();
  Val bit =
      firstByte * 8 + emit(field.getOperand(0), element).to(b.getIndexType());
  Val first = bit / unitBits, shift = (bit % unitBits).to(b.i32);
  int64_t units =
      llvm::divideCeilSigned(getLatestShift(field, shift) + width, unitBits);

  Val bits = loadUnit(first).to(b.i32) >> shift;
  for (int64_t unit = 1; unit < units; ++unit) {
    // Elements that span fewer units mask the rest off, but must not overrun.
    Val next = loadUnit(min(first + unit, unitCount - 1)).to(b.i32);
    // One shift by 32 would be undefined.
    bits = bits | next << 1
                       << (shift.like(double(unit * unitBits - 1)) - shift);
  }
  return bits & int64_t(llvm::maxUIntN(width));
}

Val bq::decodeElement(FormatAttr format, int64_t rowBytes, Val column,
                      function_ref<Val(Val)> loadByte) {
  FormatFacts facts(format.getElements());
  Val firstByte = column / format.getElements() * format.getBytes();
  FileBlockReader reader(facts, firstByte, /*unitBytes=*/1, rowBytes, loadByte);
  Val element = column % format.getElements();
  return reader.emit(format.getValue(),
                     {.dynamic = element.to(column.getEmitter().i32)});
}
