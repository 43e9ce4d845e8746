//===- FloatProduct.cpp - f32 and bf16 products ---------------------------===//

#include "BQToVector/FloatProduct.h"

#include "Emit/Numbers.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::bq;

FloatProduct::FloatProduct(const VectorIsa &isa, const PackedLayout &layout,
                           Precision precision)
    : isa(isa), layout(layout), precision(precision),
      inPairs(precision == Precision::BF16 && isa.hasBF16Dot()),
      form(FloatForm::get(layout, inPairs)) {}

Val FloatProduct::pack(function_ref<Val(int64_t)> getVector) const {
  Val first = getVector(0);
  return inPairs ? isa.packBF16(first, getVector(1))
                 : first.as(first.getEmitter().i32);
}

Val FloatProduct::broadcast(Address array, int64_t index) const {
  Emitter &b = array.offset.getEmitter();
  return isa.broadcastElement(array, index, inPairs ? b.i32 : b.f32);
}

Val FloatProduct::multiplyAdd(Val lhs, Val rhs, Val sum) const {
  Type f32 = sum.getEmitter().f32;
  return inPairs ? isa.dotBF16(sum, lhs, rhs)
                 : isa.multiplyAdd(lhs.as(f32), rhs.as(f32), sum);
}

WeightOperands FloatProduct::decode(StepReader &reader) const {
  return [this, &reader](int64_t operand) {
    if (operand == getCodeWords())
      return reader.evaluate(form.scale, 0).as(reader.getEmitter().i32);
    return inPairs ? decodePair(reader, 2 * operand)
                   : decodeSingle(reader, operand).as(reader.getEmitter().i32);
  };
}

void FloatProduct::storeActivations(Val values, Address record) const {
  Emitter &b = values.getEmitter();
  if (precision == Precision::Int8) {
    auto [codes, scale] = quantizeStep(values);
    values = codes * scale;
  } else if (precision == Precision::BF16) {
    values = roundToBF16(values);
  }
  record.store(inPairs ? (values.as(b.i32) >> 16).to(b.i16) : values);
}

static bool isE4M3Field(ExprAttr code) {
  return code.getKind() == ExprKind::FromBits &&
         isa<Float8E4M3FNType>(code.getBitsType()) &&
         code.getOperand(0).isField() && code.getOperand(0).getImmediate() == 8;
}

/// Decoding bounds E4M3 on narrow vectors, so it takes two columns at once, in
/// 16-bit lanes. The other column repeats the work, which then merges.
Val FloatProduct::decodeSingle(StepReader &reader, int64_t column) const {
  int64_t lanes = isa.getLanes();
  if (lanes == kPanelRows || !isE4M3Field(form.code))
    return reader.evaluate(form.code, column);
  Emitter &b = reader.getEmitter();
  int64_t first = column & ~2;
  Val codes = reader.readUnits(form.code.getOperand(0), {first, first + 2}, 8)
                  .as(b.i16);
  auto byColumn = llvm::map_to_vector(llvm::seq(2 * lanes), [&](int64_t lane) {
    return lane % lanes * 2 + lane / lanes;
  });
  Val both = decodeE4M3(b.emit<vector::ShuffleOp>(codes, codes, byColumn));
  int64_t begin = column == first ? 0 : lanes;
  return b.emit<vector::ShuffleOp>(
      both, both, llvm::to_vector(llvm::seq(begin, begin + lanes)));
}

Val FloatProduct::decodePair(StepReader &reader, int64_t column) const {
  if (layout.isPlainBF16())
    return reader.readUnits(layout.getValue().getOperand(0),
                            {column, column + 1});
  const CodeTable *table = reader.getFacts().getTable(form.code);
  if (table && int64_t(table->values.size()) <= 2 * isa.getPermuteSize())
    return lookupPair(reader, *table, column);
  Val low = reader.evaluate(form.code, column);
  return isa.packBF16(low, reader.evaluate(form.code, column + 1));
}

/// Looks up the low and the high byte of each bf16, for four columns at once.
/// The other pair of the four repeats the lookups, which then merge.
Val FloatProduct::lookupPair(StepReader &reader, const CodeTable &table,
                             int64_t column) const {
  Emitter &b = reader.getEmitter();
  SmallVector<uint8_t> lowBytes, highBytes;
  for (double value : table.values) {
    APFloat rounded(value);
    bool losesInfo = false;
    rounded.convert(APFloat::BFloat(), APFloat::rmNearestTiesToEven,
                    &losesInfo);
    uint64_t bits = rounded.bitcastToAPInt().getZExtValue();
    lowBytes.push_back(bits & 0xFF);
    highBytes.push_back(bits >> 8);
  }

  int64_t first = column - column % 4, wordBytes = isa.getLanes() * 4;
  Val indices = reader.readIndices(
      table.inputs, llvm::to_vector(llvm::seq(first, first + 4)));
  SmallVector<int64_t> order;
  for (int64_t byte = column % 4; byte < wordBytes; byte += 4)
    order.append({byte, wordBytes + byte, byte + 1, wordBytes + byte + 1});
  Val low = isa.lookupBytes(lowBytes, indices).as(b.i8);
  return b
      .emit<vector::ShuffleOp>(
          low, isa.lookupBytes(highBytes, indices).as(b.i8), order)
      .as(b.i32);
}

/// Each step sums on its own, so that even one token has independent chains of
/// additions, and long rows lose less precision.
void FloatProduct::accumulate(ArrayRef<WeightOperands> strips,
                              ArrayRef<Address> records,
                              MutableArrayRef<Val> sums) const {
  Emitter &b = sums.front().getEmitter();
  SmallVector<Val> parts(sums.size(), sums.front().like(0));
  for (int64_t operand : llvm::seq(getCodeWords())) {
    auto weights = llvm::map_to_vector(
        strips, [&](const WeightOperands &strip) { return strip(operand); });
    Val *part = parts.begin();
    for (Address record : records) {
      Val activation = broadcast(record, operand);
      for (Val weight : weights) {
        *part = multiplyAdd(weight, activation, *part);
        ++part;
      }
    }
  }
  for (auto [index, strip] : llvm::enumerate(strips)) {
    Val scale = form.scale ? strip(getCodeWords()).as(b.f32) : Val();
    for (size_t at = index; at < sums.size(); at += strips.size())
      sums[at] = scale ? isa.multiplyAdd(parts[at], scale, sums[at])
                       : sums[at] + parts[at];
  }
}
