//===- VectorIsa.cpp - Portable vector operations -------------------------===//

#include "bq/Conversion/VectorIsa.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::bq;

std::unique_ptr<VectorIsa> VectorIsa::get(const CpuTarget &target) {
  if (target.createIsa)
    return target.createIsa(target);
  if (std::unique_ptr<VectorIsa> isa = getX86Isa(target))
    return isa;
  if (std::unique_ptr<VectorIsa> isa = getArmIsa(target))
    return isa;
  return std::make_unique<VectorIsa>();
}

Val bq::moveBits(Val word, int64_t from, int64_t to, int64_t mask) {
  return (from > to ? word >> (from - to) : word << (to - from)) & mask;
}

Schedule VectorIsa::getIntegerSchedule(bool, bool) const {
  return {{{2, 1}, {1, 4}}, {1, 4}, 16 << 10, 32};
}

Schedule VectorIsa::getFloatSchedule(bool) const {
  return {{{4, 1}}, {4, 2}, 16 << 10, 64};
}

static Val dotBytes(Val sum, Val weights, Val activations) {
  Emitter &b = sum.getEmitter();
  auto shiftSigned = [&](Val value, int64_t bits) {
    return b.emit<arith::ShRSIOp>(Value(value),
                                  Value(value.like(double(bits))));
  };
  // A product of two bytes fits in 16 bits; a sum of two may not.
  Val weight = weights.as(b.i16), activation = activations.as(b.i16);
  for (Val products : {(weight & 0xFF) * shiftSigned(activation << 8, 8),
                       (weight >> 8) * shiftSigned(activation, 8)}) {
    Val pairs = products.as(b.i32);
    sum = sum + shiftSigned(pairs << 16, 16) + shiftSigned(pairs, 16);
  }
  return sum;
}

Val VectorIsa::arrangeBytes(function_ref<Val(int64_t)> bytes, int64_t operand,
                            int64_t maxByte) const {
  ByteDotPlan plan = planByteDot(maxByte);
  Val word = bytes(operand / plan.operandsPerWord);
  return word ^ word.like(double(plan.bias * 0x01010101));
}

void VectorIsa::forEachByteProduct(const ByteTile &tile,
                                   ByteProduct multiply) const {
  Emitter &b = tile.records.front().offset.getEmitter();
  int64_t operands = planByteDot(tile.maxByte).operandsPerWord;
  for (int64_t done : llvm::seq(tile.quads)) {
    int64_t quad = tile.firstQuad + done;
    SmallVector<SmallVector<Val>> weights;
    for (const WeightOperands &strip : tile.strips)
      weights.push_back(llvm::map_to_vector(
          llvm::seq(quad * operands, (quad + 1) * operands), std::cref(strip)));
    size_t at = 0;
    for (Address record : tile.records) {
      Val activations = broadcastElement(record, quad, b.i32);
      for (ArrayRef<Val> words : weights)
        multiply(at++, done + 1, words, activations);
    }
  }
}

void VectorIsa::dotTile(const ByteTile &tile, MutableArrayRef<Val> dots) const {
  forEachByteProduct(
      tile, [&](size_t at, int64_t, ArrayRef<Val> weights, Val activations) {
        dots[at] = dotBytes(dots[at], weights[0], activations);
      });
}

Val VectorIsa::permuteBytes(ArrayRef<uint8_t> table, Val indices, bool) const {
  Emitter &b = indices.getEmitter();
  auto entries = cast<DenseElementsAttr>(
      b.getI32TensorAttr(llvm::to_vector_of<int32_t>(table)));
  Val result = indices.like(0);
  for (int64_t shift = 0; shift < 32; shift += 8)
    result =
        result | b.lookup(entries, indices >> shift & int64_t(table.size() - 1))
                     << shift;
  return result;
}

Val VectorIsa::lookupBytes(ArrayRef<uint8_t> table, Val indices,
                           Val highIndices, bool mayWrap) const {
  if (int64_t(table.size()) <= getPermuteSize())
    return permuteBytes(table, indices, mayWrap);
  Emitter &b = indices.getEmitter();
  size_t half = table.size() / 2;
  Val lower = lookupBytes(table.take_front(half), indices, highIndices, true);
  // Where the top bit is a sign, the halves are equal or differ in just that.
  auto differsBy = [&](int bits) {
    return llvm::all_of(llvm::seq(half), [&](size_t index) {
      return (table[index] ^ table[half + index]) == bits;
    });
  };
  if (differsBy(0))
    return lower;
  if (differsBy(int(half)))
    return lower ^ (indices & int64_t(half) * 0x01010101);

  Val upper = lookupBytes(table.drop_front(half), indices, highIndices, true);
  Val bit = half < 256 ? indices.as(b.i8) & int64_t(half)
                       : highIndices.as(b.i8) & int64_t(half / 256);
  return select(isEqual(bit, bit.like(0)), lower.as(b.i8), upper.as(b.i8))
      .as(b.i32);
}

Val VectorIsa::spreadBits(Val word, std::array<int64_t, 4> shifts,
                          int64_t width, int64_t position) const {
  if (llvm::all_equal(shifts)) {
    Emitter &b = word.getEmitter();
    Val bytes = moveBits(word, shifts[0], position,
                         int64_t(llvm::maxUIntN(width)) << position)
                    .as(b.i8);
    auto lowest =
        llvm::map_to_vector(llvm::seq(getLanes() * 4),
                            [](int64_t byte) { return byte - byte % 4; });
    return b.emit<vector::ShuffleOp>(bytes, bytes, lowest).as(b.i32);
  }
  Val result = word.like(0);
  for (auto [byte, shift] : llvm::enumerate(shifts)) {
    int64_t to = int64_t(byte) * 8 + position;
    result = result |
             moveBits(word, shift, to, int64_t(llvm::maxUIntN(width)) << to);
  }
  return result;
}

Val bq::lookupEachLane(DenseElementsAttr table, ArrayRef<Val> indices) {
  Emitter &b = indices.front().getEmitter();
  auto entries = llvm::map_to_vector(
      indices, [&](Val index) { return Value(b.lookup(table, index)); });
  return b.emit<vector::FromElementsOp>(
      VectorType::get(int64_t(indices.size()), table.getElementType()),
      entries);
}

/// Where LLVM avoids gather instructions, it takes a vector of addresses apart
/// lane by lane. Indices leave the vector faster, two at a time.
Val VectorIsa::lookupWords(DenseElementsAttr table, Val indices) const {
  Emitter &b = indices.getEmitter();
  if (hasGather())
    return b.lookup(table, indices);
  auto mask = int64_t(llvm::PowerOf2Ceil(table.getNumElements()) - 1);
  Val pairs = indices.as(b.getI64Type());
  return lookupEachLane(
      table, llvm::map_to_vector(llvm::seq(getLanes()), [&](int64_t lane) {
        return b.emit<vector::ExtractOp>(pairs, lane / 2) >> lane % 2 * 32 &
               mask;
      }));
}
