//===- X86Isa.cpp - AVX2 and AVX-512 --------------------------------------===//
//
// The x86vector dialect lacks the byte instructions, and LLVM does not select
// them from portable IR, so this file calls intrinsics.
//
//===----------------------------------------------------------------------===//

#include "bq/Conversion/VectorIsa.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::bq;

namespace {

class X86Isa : public VectorIsa {
public:
  explicit X86Isa(const CpuTarget &target)
      : wide(target.has("avx512bw") && target.has("avx512vl")),
        vnni(target.has(wide ? "avx512vnni" : "avxvnni")),
        vbmi(wide && target.has("avx512vbmi")),
        bf16(wide && target.has("avx512bf16")) {}

  int64_t getLanes() const override { return wide ? 16 : 8; }
  Schedule getIntegerSchedule(bool severalGroups, bool hasGrid) const override;
  Schedule getFloatSchedule(bool isCompact) const override;
  Tile getAttentionTile() const override {
    return wide ? Tile{2, 8} : Tile{3, 4};
  }

  Val multiplyAdd(Val lhs, Val rhs, Val sum) const override {
    return lhs.getEmitter().emit<vector::FMAOp>(lhs, rhs, sum);
  }

  ByteDotPlan planByteDot(int64_t maxByte) const override;
  void dotTile(const ByteTile &tile, MutableArrayRef<Val> dots) const override;
  Val arrangeBytes(function_ref<Val(int64_t)> bytes, int64_t operand,
                   int64_t maxByte) const override;

  bool hasBF16Dot() const override { return bf16; }
  Val packBF16(Val low, Val high) const override;
  Val dotBF16(Val sum, Val weights, Val activations) const override;

  int64_t getPermuteSize() const override { return vbmi ? 128 : 16; }
  Val permuteBytes(ArrayRef<uint8_t> table, Val indices,
                   bool mayWrap) const override;
  Val spreadBits(Val word, std::array<int64_t, 4> shifts, int64_t width,
                 int64_t position) const override;
  bool hasGather() const override { return wide; }
  int64_t getWordPermuteSize() const override { return getLanes(); }
  Val lookupWords(DenseElementsAttr table, Val indices) const override;

private:
  Val multiplyPairs(ArrayRef<Val> operands, Val activations) const;

  bool wide, vnni, vbmi, bf16;
};

} // namespace

/// Calls an intrinsic whose result has the type of `like`.
static Val call(StringRef name, Val like, ValueRange operands) {
  Emitter &b = like.getEmitter();
  return b.wrap(
      LLVM::CallIntrinsicOp::create(
          b, like.getType(), b.getStringAttr("llvm.x86." + name), operands)
          .getResult(0));
}

Schedule X86Isa::getIntegerSchedule(bool severalGroups, bool hasGrid) const {
  if (!wide)
    return {{{2, 1}, {2, 2}, {2, 3}, {2, 4}}, {vnni ? 1 : 2, 4}, 16 << 10, 64};
  Tile staged{2, severalGroups ? 5 : 6};
  // Two strips share the loads of a grid's tables.
  if (hasGrid)
    return {{{1, 1}, {1, 2}, {2, 3}, {2, 4}, {2, 5}}, staged, 20 << 10, 24};
  // One strip is one sequential stream, which memory serves best.
  return {{{1, 1}, {1, 2}, {1, 3}, {1, 4}, {1, 5}, {1, 6}, {1, 8}, {1, 10}},
          staged,
          20 << 10,
          24};
}

Schedule X86Isa::getFloatSchedule(bool isCompact) const {
  if (!wide)
    return {{{2, 1}, {2, 3}, {2, 5}}, {2, 6}, 32 << 10, 86};
  if (isCompact)
    return {{{1, 1}, {1, 2}, {2, 4}, {1, 7}}, {2, 8}, 16 << 10, 16};
  return {{{1, 1}, {1, 2}, {1, 4}, {1, 8}, {1, 13}}, {2, 8}, 16 << 10, 16};
}

/// `vpmaddubsw` sums pairs of products in 16 bits, and saturates.
static int64_t countPairsThatFit(int64_t maxByte) {
  return INT16_MAX / (std::max<int64_t>(maxByte, 1) * 127 * 2);
}

ByteDotPlan X86Isa::planByteDot(int64_t maxByte) const {
  if (vnni)
    return {};
  int64_t pairs = countPairsThatFit(maxByte);
  if (pairs == 0)
    return {.bias = 128, .operandsPerWord = 2};
  return {.wordsPerSum = int64_t(llvm::bit_floor(uint64_t(pairs)))};
}

/// Centred weights have magnitudes of at most 128, which do fit. Those are a
/// second operand, and the signs of the first move to the activations.
Val X86Isa::arrangeBytes(function_ref<Val(int64_t)> bytes, int64_t operand,
                         int64_t maxByte) const {
  Val word = VectorIsa::arrangeBytes(bytes, operand, maxByte);
  if (operand % planByteDot(maxByte).operandsPerWord == 0)
    return word;
  Emitter &b = word.getEmitter();
  Val centred = word.as(b.i8);
  return select(centred < 0, centred.like(0) - centred, centred).as(b.i32);
}

Val X86Isa::multiplyPairs(ArrayRef<Val> operands, Val activations) const {
  Emitter &b = activations.getEmitter();
  Val bytes = activations.as(b.i8);
  if (operands.size() == 2) {
    Val signs = operands.front().as(b.i8);
    bytes = wide ? select(signs < 0, bytes.like(0) - bytes, bytes)
                 : call("avx2.psign.b", bytes, {bytes, signs});
  }
  return call(wide ? "avx512.pmaddubs.w.512" : "avx2.pmadd.ub.sw",
              bytes.as(b.i16), {operands.back().as(b.i8), bytes});
}

void X86Isa::dotTile(const ByteTile &tile, MutableArrayRef<Val> dots) const {
  Emitter &b = dots.front().getEmitter();
  ByteDotPlan plan = planByteDot(tile.maxByte);
  // LLVM would reorder the sums so that 16 registers no longer hold them.
  auto settle = [&](Val sum) { return wide ? sum : keepInOrder(sum); };
  SmallVector<Val> pairs(dots.size());
  forEachByteProduct(tile, [&](size_t at, int64_t quadsDone,
                               ArrayRef<Val> weights, Val activations) {
    Val &dot = dots[at], &sum = pairs[at];
    if (vnni) {
      dot = call(wide ? "avx512.vpdpbusd.512" : "avx512.vpdpbusd.256", dot,
                 {dot, weights[0].as(b.i8), activations.as(b.i8)});
      return;
    }
    Val products = multiplyPairs(weights, activations);
    sum = sum ? sum + products : products;
    if (quadsDone % plan.wordsPerSum != 0 && quadsDone != tile.quads) {
      sum = settle(sum);
      return;
    }
    dot = settle(dot + call(wide ? "avx512.pmaddw.d.512" : "avx2.pmadd.wd", dot,
                            {sum, sum.like(1)}));
    sum = Val();
  });
}

Val X86Isa::packBF16(Val low, Val high) const {
  Emitter &b = low.getEmitter();
  Val halves =
      call("avx512bf16.cvtne2ps2bf16.512", low.as(b.getBF16Type()), {high, low})
          .as(b.i16);
  SmallVector<int64_t> order;
  for (int64_t lane : llvm::seq(getLanes()))
    order.append({lane, lane + getLanes()});
  return b.emit<vector::ShuffleOp>(halves, halves, order).as(b.i32);
}

Val X86Isa::dotBF16(Val sum, Val weights, Val activations) const {
  Type type = sum.getEmitter().getBF16Type();
  return call("avx512bf16.dpbf16ps.512", sum,
              {sum, weights.as(type), activations.as(type)});
}

Val X86Isa::permuteBytes(ArrayRef<uint8_t> table, Val indices,
                         bool mayWrap) const {
  Emitter &b = indices.getEmitter();
  auto getRegister = [&](size_t first) {
    SmallVector<uint8_t> bytes;
    for (size_t index : llvm::seq<size_t>(getLanes() * 4))
      bytes.push_back(table[(first + index) % table.size()]);
    return b.bytes(bytes);
  };
  Val bytes = indices.as(b.i8);
  if (table.size() > 64)
    return call("avx512.vpermi2var.qi.512", bytes,
                {getRegister(0), bytes, getRegister(64)})
        .as(b.i32);
  if (table.size() > 16)
    return call("avx512.permvar.qi.512", bytes, {getRegister(0), bytes})
        .as(b.i32);
  // `vpshufb` gives zero where an index has its top bit set.
  return call(wide ? "avx512.pshuf.b.512" : "avx2.pshuf.b", bytes,
              {getRegister(0), mayWrap ? bytes & 15 : bytes})
      .as(b.i32);
}

Val X86Isa::spreadBits(Val word, std::array<int64_t, 4> shifts, int64_t width,
                       int64_t position) const {
  if (!vbmi)
    return VectorIsa::spreadBits(word, shifts, width, position);
  // `vpmultishiftqb` rotates each 64-bit pair of lanes once for every byte.
  Emitter &b = word.getEmitter();
  SmallVector<uint8_t> rotations;
  for (int64_t lane : llvm::seq(getLanes()))
    for (int64_t shift : shifts)
      rotations.push_back((lane % 2 * 32 + shift - position) & 63);
  Val bytes = word.as(b.i8);
  return call("avx512.pmultishift.qb.512", bytes, {b.bytes(rotations), bytes})
             .as(b.i32) &
         (int64_t(llvm::maxUIntN(width)) << position) * 0x01010101;
}

Val X86Isa::lookupWords(DenseElementsAttr table, Val indices) const {
  int64_t size = table.getNumElements(), lanes = getLanes();
  if (size > 2 * lanes)
    return VectorIsa::lookupWords(table, indices);
  Emitter &b = indices.getEmitter();
  Type element = table.getElementType();
  auto permute = [&](int64_t first) {
    SmallVector<Attribute> entries;
    for (int64_t lane : llvm::seq(lanes))
      entries.push_back(table.getValues<Attribute>()[(first + lane) % size]);
    Val source = b.constant(
        DenseElementsAttr::get(VectorType::get(lanes, element), entries));
    return call(wide ? "avx512.permvar.si.512" : "avx2.permd", indices,
                {source.as(b.i32), indices});
  };
  Val entries = permute(0);
  if (size > lanes)
    entries = select(indices < lanes, entries, permute(lanes));
  return entries.as(element);
}

std::unique_ptr<VectorIsa> bq::getX86Isa(const CpuTarget &target) {
  if (!target.has("avx2") || !target.has("fma"))
    return nullptr;
  return std::make_unique<X86Isa>(target);
}
