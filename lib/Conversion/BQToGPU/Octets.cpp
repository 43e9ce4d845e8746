//===- Octets.cpp - How a thread reads packed weights ---------------------===//

#include "BQToGPU/Octets.h"

#include "Emit/ExprEmitter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::bq;

static constexpr int64_t kEachByte = 0x01010101;
/// The second byte of this f32 counts ones, so a code needs no conversion.
static constexpr int64_t kAnchor = 1 << 15;

/// `quarter` is an index or an i32, and so is the result.
static Val choose(Val quarter, const OctetLayout::ByQuarter &values) {
  int64_t low = values[1] - values[0], high = values[2] - values[0];
  if (values[3] == values[0] + low + high)
    return (quarter & 1) * low + (quarter >> 1) * high + values[0];
  Val chosen = quarter.like(double(values[0]));
  for (int64_t other : llvm::seq<int64_t>(1, kQuadSize))
    chosen =
        select(quarter < other, chosen, chosen.like(double(values[other])));
  return chosen;
}

//===----------------------------------------------------------------------===//
// The layout
//===----------------------------------------------------------------------===//

static llvm::Expected<IntegerForm> getByteForm(const PackedLayout &layout) {
  llvm::Expected<IntegerForm> form = IntegerForm::get(layout);
  if (!form)
    return form;
  form->foldSubScale();
  IntRange codes{-form->bias, form->maxByte - form->bias};
  if (codes.isWithin(INT8_MIN, INT8_MAX) || codes.isWithin(0, UINT8_MAX))
    return form;
  return llvm::createStringError("its codes span " + Twine(codes.min) + " to " +
                                 Twine(codes.max));
}

OctetLayout::OctetLayout(FormatAttr format)
    : packed(format), quarter(ExprAttr::getField(
                          /*isSigned=*/false, 2,
                          ExprAttr::getInteger(format.getContext(), -1))) {
  whyNoForm = toString(getByteForm(packed).moveInto(form));
  for (const Slot &slot : packed.getSlots())
    for (const Plane &plane : slot.planes)
      for (int64_t column : llvm::seq(kOctetColumns))
        if (Load load = locate(slot, plane, column).load;
            !llvm::is_contained(loads, load))
          loads.push_back(load);
}

OctetLayout::Place OctetLayout::locate(const Slot &slot, const Plane &plane,
                                       int64_t column) {
  Place place{{slot.inHeader, plane.places.front().container.bytes, {}}, 0, {}};
  for (int64_t quarter : llvm::seq(kQuadSize)) {
    Plane::Place own =
        plane.places[(quarter * kOctetColumns + column) / slot.groupSize];
    place.load.offsets[quarter] = own.container.offset * kPanelRows;
    place.moreShift[quarter] = own.shift;
  }
  place.shift = *llvm::min_element(place.moreShift);
  for (int64_t &shift : place.moreShift)
    shift -= place.shift;
  return place;
}

int64_t OctetLayout::findWords(const Load &load, int64_t rows) const {
  int64_t count = 0;
  for (const Load &earlier : loads) {
    if (earlier == load)
      break;
    count += llvm::divideCeilSigned(earlier.bytes * rows, 4);
  }
  return count;
}

int64_t OctetLayout::countWords(int64_t rows) const {
  return findWords({}, rows);
}

int64_t OctetLayout::countHeaderWords(int64_t rows) const {
  int64_t count = 0;
  for (const Load &load : loads)
    count += load.inHeader * llvm::divideCeilSigned(load.bytes * rows, 4);
  return count;
}

Registers OctetLayout::fetch(Bytes panel, Val row, int64_t rows, Val first,
                             int64_t count, Val quarter) const {
  int64_t steps = packed.getStepsPerBlock();
  Bytes firstHeader = panel + first / steps * packed.getBlockBytes();
  Bytes firstStep = count % steps == 0
                        ? firstHeader
                        : firstHeader + first % steps * packed.getStepBytes();
  Registers words;
  for (int64_t step : llvm::seq(count))
    for (const Load &load : loads) {
      int64_t distance = step / steps * packed.getBlockBytes();
      if (!load.inHeader)
        distance +=
            packed.getHeaderBytes() + step % steps * packed.getStepBytes();
      Bytes place = (load.inHeader ? firstHeader : firstStep) +
                    (choose(quarter, load.offsets) + row * load.bytes);
      words.append((place + distance).loadWords(rows * load.bytes));
    }
  return words;
}

Val OctetLayout::packBF16(const MatrixUnit &unit, Val low, Val high) const {
  if (!packed.isPlainBF16())
    return unit.packBF16(low, high);
  Type i32 = low.getEmitter().i32;
  return low.as(i32) >> 16 | (high.as(i32) & 0xFFFF0000);
}

ExprAttr OctetLayout::restate(ExprAttr expr) const {
  if (ExprAttr known = restated.lookup(expr))
    return known;
  bool isSameInEachOctet =
      !expr.getFloating() && !stepFacts.readsBits(expr) &&
      llvm::all_of(llvm::seq(kStepColumns), [&](int64_t column) {
        return stepFacts.getRange(expr, column).min ==
               stepFacts.getRange(expr, column % kOctetColumns).min;
      });
  ExprAttr result = expr;
  if (expr.getKind() == ExprKind::Index) {
    ExprAttr first = ExprAttr::getOperator(
        ExprKind::Mul,
        {quarter, ExprAttr::getInteger(expr.getContext(), kOctetColumns)});
    result = ExprAttr::getOperator(ExprKind::Add, {first, expr});
  } else if (!expr.isField() && !isSameInEachOctet) {
    result = expr.withOperands(
        llvm::map_to_vector(expr.getOperands(), [&](ExprAttr operand) {
          return restate(operand);
        }));
  }
  return restated[expr] = result;
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

class Octets::RowReader : public ExprEmitter {
public:
  RowReader(Octets &octets, int64_t row)
      : ExprEmitter(octets.b, octets.layout.facts), octets(octets), row(row) {}

private:
  Val readField(ExprAttr field, Element element) override;
  Val emitNew(ExprAttr expr, Element element) override;

  Octets &octets;
  int64_t row;
};

Val Octets::RowReader::readField(ExprAttr field, Element element) {
  if (field == octets.layout.quarter)
    return octets.quarter;
  const Slot &slot = octets.layout.packed.getSlot(field);
  Val bits = b.constant(b.i32, 0);
  for (const Plane &plane : slot.planes) {
    auto [word, shift] =
        octets.getBits(OctetLayout::locate(slot, plane, element.known), row);
    bits = bits | (word >> shift & int64_t(llvm::maxUIntN(plane.width)))
                      << plane.position;
  }
  return bits;
}

/// The hardware converts an 8-bit float where it lies in its word.
Val Octets::RowReader::emitNew(ExprAttr expr, Element element) {
  if (expr.getKind() != ExprKind::FromBits || !expr.getOperand(0).isField() ||
      expr.getOperand(0).getImmediate() != 8)
    return ExprEmitter::emitNew(expr, element);
  const Slot &slot = octets.layout.packed.getSlot(expr.getOperand(0));
  auto [word, shift] = octets.getBits(
      OctetLayout::locate(slot, slot.planes.front(), element.known), row);
  Val value = octets.isa.decodeByteFloat(expr.getBitsType(), word >> shift % 8,
                                         shift / 8);
  return value ? value : ExprEmitter::emitNew(expr, element);
}

Octets::Octets(const OctetLayout &layout, const GpuIsa &isa,
               ArrayRef<Val> words, int64_t rows, Val quarter)
    : layout(layout), isa(isa), b(quarter.getEmitter()), words(words),
      quarter(quarter.to(b.i32)) {
  for (int64_t row : llvm::seq(rows))
    readers.push_back(std::make_unique<RowReader>(*this, row));
}

Octets::~Octets() = default;

std::pair<Val, int64_t> Octets::getBits(const OctetLayout::Place &place,
                                        int64_t row) {
  int64_t byte = row * place.load.bytes;
  Val word =
      words[layout.findWords(place.load, std::ssize(readers)) + byte / 4];
  return {word >> choose(quarter, place.moreShift), place.shift + byte % 4 * 8};
}

Val Octets::evaluate(ExprAttr expr, int64_t row, int64_t column) {
  return readers[row]->emit(layout.restate(expr), {column});
}

Registers Octets::decode(int64_t row) {
  return llvm::map_to_vector(llvm::seq(kOctetColumns), [&](int64_t column) {
    return evaluate(layout.packed.getValue(), row, column);
  });
}

Registers Octets::decodeForProduct(int64_t row) {
  if (!isa.getMatrixUnit() || !layout.form)
    return decode(row);
  const IntegerForm &form = *layout.form;
  // If the origin times the scale is exact, one multiply-add does both steps.
  int64_t origin = kAnchor + form.bias;
  bool isExact = !form.offset && form.scale.getKind() == ExprKind::FromBits &&
                 form.scale.getBitsType().getIntOrFloatBitWidth() <= 16 &&
                 !form.scale.getBitsType().isBF16() && origin % 8 == 0;
  Registers values = getAnchoredBytes(row);
  for (auto [column, x] : llvm::enumerate(values)) {
    Val scale = evaluate(form.scale, row, int64_t(column));
    if (isExact)
      x = multiplyAdd(x, scale, scale * -origin);
    else if (form.offset)
      x = multiplyAdd(x - origin, scale,
                      evaluate(form.offset, row, int64_t(column)));
    else
      x = (x - origin) * scale;
  }
  return values;
}

//===----------------------------------------------------------------------===//
// Codes, four at a time
//===----------------------------------------------------------------------===//

Val Octets::permute(Val low, Val high, int64_t nibbles) const {
  return isa.getMatrixUnit()->permuteBytes(low, high,
                                           low.like(double(nibbles)));
}

Val Octets::gatherBytes(int64_t half, function_ref<Val(int64_t)> getByte) {
  Val word = b.constant(b.i32, 0);
  for (int64_t byte : llvm::seq(4))
    word = word | getByte(half * 4 + byte) << byte * 8;
  return word;
}

Val Octets::readFieldBytes(ExprAttr field, int64_t row, int64_t half) {
  const Slot &slot = layout.packed.getSlot(field);
  if (slot.groupSize >= 4)
    return evaluate(field, row, half * 4) * kEachByte;
  if (slot.groupSize > 1)
    return gatherBytes(
        half, [&](int64_t column) { return evaluate(field, row, column); });
  // The layout puts such values in adjacent bytes.
  Val bytes = b.constant(b.i32, 0);
  for (const Plane &plane : slot.planes) {
    auto [word, shift] =
        getBits(OctetLayout::locate(slot, plane, half * 4), row);
    int64_t mask = int64_t(llvm::maxUIntN(plane.width)) * kEachByte;
    bytes = bytes | (word >> shift & mask) << plane.position;
  }
  return bytes;
}

/// Looks up four of a grid's columns at once, as indices of its dictionary.
Val Octets::readGridBytes(const CodeInput &grid, int64_t row, int64_t half) {
  SmallVector<std::array<int64_t, 4>> runs;
  OctetLayout::ByQuarter run;
  for (int64_t which : llvm::seq(kQuadSize)) {
    std::array<int64_t, 4> columns;
    for (int64_t byte : llvm::seq(4))
      columns[byte] = layout.stepFacts
                          .getRange(grid.expr.getOperand(1),
                                    which * kOctetColumns + half * 4 + byte)
                          .min;
    run[which] = llvm::find(runs, columns) - runs.begin();
    if (run[which] == std::ssize(runs))
      runs.push_back(columns);
  }

  DenseElementsAttr table = grid.expr.getTable();
  ArrayRef<int64_t> shape = table.getType().getShape();
  SmallVector<int32_t> entries;
  for (int64_t entry : llvm::seq(shape[0]))
    for (const std::array<int64_t, 4> &columns : runs) {
      int32_t &word = entries.emplace_back(0);
      for (int64_t byte : llvm::seq(4)) {
        double value = getTableEntry(table, entry * shape[1] + columns[byte]);
        word |= int32_t(llvm::find(grid.dictionary, value) -
                        grid.dictionary.begin())
                << byte * 8;
      }
    }
  Val entry = evaluate(grid.expr.getOperand(0), row, half * 4);
  return b.lookup(b.getI32TensorAttr(entries),
                  entry * std::ssize(runs) + choose(quarter, run));
}

Registers Octets::lookUpBytes(ArrayRef<uint8_t> table, ArrayRef<Val> indices) {
  constexpr size_t kPermuted = 8;
  if (table.size() > 2 * kPermuted) {
    auto entries = b.getI32TensorAttr(llvm::to_vector_of<int32_t>(table));
    return llvm::map_to_vector(indices, [&](Val word) {
      return gatherBytes(0, [&](int64_t byte) {
        return b.lookup(entries, word >> byte * 8 & 0xFF);
      });
    });
  }

  auto getWord = [&](size_t first) {
    uint32_t word = 0;
    for (size_t byte = first; byte < std::min(first + 4, table.size()); ++byte)
      word |= uint32_t(table[byte]) << (byte - first) * 8;
    return b.constant(b.i32, word);
  };
  // These nibbles alternate between the two words of indices.
  const MatrixUnit &unit = *isa.getMatrixUnit();
  Val nibbles = indices[0] | indices[1] << 4;
  Val inHalf = nibbles & 0x77777777;
  Val ofHalf = (nibbles >> 1 & 0x44444444) | nibbles.like(0x32103210);
  Registers mixed;
  for (int64_t shift : {0, 16}) {
    Val found = unit.permuteBytes(getWord(0), getWord(4), inHalf >> shift);
    if (table.size() > kPermuted)
      found = unit.permuteBytes(
          found, unit.permuteBytes(getWord(8), getWord(12), inHalf >> shift),
          ofHalf >> shift);
    mixed.push_back(found);
  }
  return {permute(mixed[0], mixed[1], 0x6420),
          permute(mixed[0], mixed[1], 0x7531)};
}

Registers Octets::getBytes(int64_t row, uint8_t addend, uint8_t flipped) {
  const IntegerForm &form = *layout.form;
  Registers bytes(2, b.constant(b.i32, 0));
  for (int64_t half : llvm::seq(2)) {
    if (form.inputs.empty())
      bytes[half] = gatherBytes(half, [&](int64_t column) {
        return evaluate(form.code, row, column) + form.bias;
      });
    for (const CodeInput &input : form.inputs)
      bytes[half] =
          bytes[half] | (input.isGrid() ? readGridBytes(input, row, half)
                                        : readFieldBytes(input.expr, row, half))
                            << input.position;
  }

  SmallVector<uint8_t> table = form.bytes;
  if (!table.empty() && !form.subScale) {
    for (uint8_t &byte : table)
      byte = (byte + addend) ^ flipped;
    return lookUpBytes(table, bytes);
  }
  if (!table.empty())
    bytes = lookUpBytes(table, bytes);
  for (int64_t half : llvm::seq(2)) {
    Val &word = bytes[half];
    if (form.subScale)
      word = word * evaluate(form.subScale, row, half * 4);
    word = (word + addend * kEachByte) ^ word.like(double(flipped * kEachByte));
  }
  return bytes;
}

Registers Octets::getAnchoredBytes(int64_t row) {
  Val anchor = b.constant(b.f32, kAnchor).as(b.i32);
  Registers floats;
  for (Val word : getBytes(row))
    for (int64_t byte : llvm::seq(4))
      floats.push_back(permute(word, anchor, 0x7604 + byte * 16).as(b.f32));
  return floats;
}

/// In bf16 the anchor is 2^7, so there the byte must be less.
Registers Octets::getBF16Codes(int64_t row) {
  const IntegerForm &form = *layout.form;
  Registers pairs;
  if (form.maxByte > INT8_MAX || form.bias > 128) {
    Registers codes = getAnchoredBytes(row);
    for (Val &code : codes)
      code = code - (kAnchor + form.bias);
    for (int64_t column = 0; column < kOctetColumns; column += 2)
      pairs.push_back(
          isa.getMatrixUnit()->packBF16(codes[column], codes[column + 1]));
    return pairs;
  }
  auto type = VectorType::get(2, b.getBF16Type());
  for (Val word : getBytes(row))
    for (int64_t nibbles : {0x4140, 0x4342}) {
      Val anchored = b.emit<LLVM::BitcastOp>(
          type, Value(permute(word, word.like(0x43), nibbles)));
      pairs.push_back(
          b.emit<LLVM::BitcastOp>(b.i32, Value(anchored - (128 + form.bias))));
    }
  return pairs;
}
