//===- ArmIsa.cpp - NEON with dotprod, i8mm and bf16 ----------------------===//
//
// `usmmla` multiplies two rows by two tokens over eight columns. Interleaving
// the lanes of two words of weights gives its operands, and interleaving the
// sums of two tokens gives its accumulators. Weights are interleaved as they
// are decoded, so that staged ones are ready for it. Small tiles undo that and
// use `usdot`; where they decode in registers, LLVM cancels both shuffles.
//
//===----------------------------------------------------------------------===//

#include "bq/Conversion/VectorIsa.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::bq;

namespace {

constexpr int64_t kLanes = 4;
constexpr int64_t kRegisterBytes = 16;

class ArmIsa : public VectorIsa {
public:
  explicit ArmIsa(const CpuTarget &target)
      : i8mm(target.has("i8mm")), bf16(target.has("bf16")) {}

  int64_t getLanes() const override { return kLanes; }
  Schedule getIntegerSchedule(bool severalGroups, bool hasGrid) const override;
  Schedule getFloatSchedule(bool isCompact) const override;
  Tile getAttentionTile() const override { return {4, 4}; }

  Val multiplyAdd(Val lhs, Val rhs, Val sum) const override {
    return lhs.getEmitter().emit<vector::FMAOp>(lhs, rhs, sum);
  }
  Val broadcastElement(Address array, int64_t index, Type type) const override;

  ByteDotPlan planByteDot(int64_t maxByte) const override;
  Val arrangeBytes(function_ref<Val(int64_t)> bytes, int64_t quad,
                   int64_t maxByte) const override;
  void dotTile(const ByteTile &tile, MutableArrayRef<Val> dots) const override;

  bool hasBF16Dot() const override { return bf16; }
  Val packBF16(Val low, Val high) const override;
  Val dotBF16(Val sum, Val weights, Val activations) const override;

  Val permuteBytes(ArrayRef<uint8_t> table, Val indices,
                   bool mayWrap) const override;
  Val spreadBits(Val word, std::array<int64_t, 4> shifts, int64_t width,
                 int64_t position) const override;
  int64_t getWordPermuteSize() const override { return 4 * kLanes; }
  Val lookupWords(DenseElementsAttr table, Val indices) const override;

private:
  void dotEachQuad(const ByteTile &tile, MutableArrayRef<Val> dots) const;

  bool i8mm, bf16;
};

} // namespace

/// Calls an intrinsic whose result has the type of `like`.
static Val call(const Twine &name, Val like, ValueRange operands) {
  Emitter &b = like.getEmitter();
  return b.wrap(LLVM::CallIntrinsicOp::create(
                    b, like.getType(),
                    b.getStringAttr("llvm.aarch64.neon." + name), operands)
                    .getResult(0));
}

static Val pickLanes(Val lhs, Val rhs, ArrayRef<int64_t> lanes) {
  return lhs.getEmitter().emit<vector::ShuffleOp>(lhs, rhs, lanes);
}

/// Returns one half of the interleaved lanes of two words.
static Val zip(Val even, Val odd, int64_t half) {
  return pickLanes(even, odd,
                   {2 * half, 2 * half + 4, 2 * half + 1, 2 * half + 5});
}

/// Returns one of the words that `zip` took.
static Val unzip(Val low, Val high, int64_t parity) {
  return pickLanes(low, high, {parity, parity + 2, parity + 4, parity + 6});
}

/// Loads the whole register in which an element of an array lies.
static Val loadAround(Address array, int64_t index, Type type) {
  return (array + index / kLanes * kRegisterBytes).load(type, kLanes);
}

Schedule ArmIsa::getIntegerSchedule(bool severalGroups, bool) const {
  // Chosen with tools/estimate-arm.py. `usmmla` wants an even number of tokens.
  Tile staged = severalGroups ? Tile{2, 4} : Tile{4, i8mm ? 4 : 3};
  return {{{4, 1}, {2, 2}, {2, 4}}, staged, 16 << 10, 32};
}

Schedule ArmIsa::getFloatSchedule(bool) const {
  return {{{4, 1}, {2, 4}}, {4, 4}, 16 << 10, 32};
}

/// One load serves four elements, since the products can name a lane.
Val ArmIsa::broadcastElement(Address array, int64_t index, Type type) const {
  Val elements = loadAround(array, index, type);
  return pickLanes(elements, elements,
                   SmallVector<int64_t>(kLanes, index % kLanes));
}

/// Only i8mm multiplies unsigned bytes by signed ones.
ByteDotPlan ArmIsa::planByteDot(int64_t maxByte) const {
  return {.bias = i8mm || maxByte <= INT8_MAX ? 0 : 128};
}

void ArmIsa::dotEachQuad(const ByteTile &tile,
                         MutableArrayRef<Val> dots) const {
  Emitter &b = dots.front().getEmitter();
  forEachByteProduct(
      tile, [&](size_t at, int64_t, ArrayRef<Val> weights, Val activations) {
        dots[at] = call(i8mm ? "usdot" : "sdot", dots[at],
                        {dots[at], weights[0].as(b.i8), activations.as(b.i8)});
      });
}

Val ArmIsa::arrangeBytes(function_ref<Val(int64_t)> bytes, int64_t quad,
                         int64_t maxByte) const {
  if (i8mm) {
    Val even = bytes(quad & ~1);
    return zip(even, bytes(quad | 1), quad % 2);
  }
  return VectorIsa::arrangeBytes(bytes, quad, maxByte);
}

/// Returns two quads of one token, followed by the same two of another.
static Val loadTokenPair(ArrayRef<Address> records, int64_t quad) {
  Type i32 = records[0].offset.getEmitter().i32;
  Val first = loadAround(records[0], quad, i32);
  int64_t lane = quad % kLanes;
  return pickLanes(first, loadAround(records[1], quad, i32),
                   {lane, lane + 1, lane + 4, lane + 5});
}

/// Applies `zip` or `unzip` to the sums of each pair of tokens.
static void shuffleTokenPairs(MutableArrayRef<Val> dots, size_t strips,
                              Val (*getHalf)(Val, Val, int64_t)) {
  for (; !dots.empty(); dots = dots.drop_front(2 * strips))
    for (size_t strip : llvm::seq(strips)) {
      Val first = dots[strip], second = dots[strips + strip];
      dots[strip] = getHalf(first, second, 0);
      dots[strips + strip] = getHalf(first, second, 1);
    }
}

static void multiplyMatrices(const ByteTile &tile, MutableArrayRef<Val> dots) {
  Emitter &b = dots.front().getEmitter();
  shuffleTokenPairs(dots, tile.strips.size(), zip);
  for (int64_t quad = tile.firstQuad; quad < tile.firstQuad + tile.quads;
       quad += 2) {
    SmallVector<Val> weights;
    for (int64_t half : {0, 1})
      for (const WeightOperands &strip : tile.strips)
        weights.push_back(strip(quad + half).as(b.i8));
    Val *dot = dots.begin();
    for (size_t token = 0; token < tile.records.size(); token += 2) {
      Val activations = loadTokenPair(tile.records.slice(token), quad).as(b.i8);
      for (Val rows : weights) {
        *dot = call("usmmla", *dot, {*dot, rows, activations});
        ++dot;
      }
    }
  }
  shuffleTokenPairs(dots, tile.strips.size(), unzip);
}

void ArmIsa::dotTile(const ByteTile &tile, MutableArrayRef<Val> dots) const {
  if (!i8mm)
    return dotEachQuad(tile, dots);
  // With two tokens, the shuffles cost more than `usmmla` saves.
  size_t tokens = tile.records.size();
  if (tokens > 2 && tokens % 2 == 0 && tile.quads % 2 == 0)
    return multiplyMatrices(tile, dots);

  SmallVector<WeightOperands> strips;
  for (const WeightOperands &strip : tile.strips)
    strips.push_back([&strip](int64_t quad) {
      Val low = strip(quad & ~1);
      return unzip(low, strip(quad | 1), quad % 2);
    });
  ByteTile unzipped = tile;
  unzipped.strips = strips;
  dotEachQuad(unzipped, dots);
}

Val ArmIsa::packBF16(Val low, Val high) const {
  Emitter &b = low.getEmitter();
  Val pairs = pickLanes(low, high, {0, 4, 1, 5, 2, 6, 3, 7});
  return b.emit<arith::TruncFOp>(pairs.getTypeWith(b.getBF16Type()), pairs)
      .as(b.i32);
}

Val ArmIsa::dotBF16(Val sum, Val weights, Val activations) const {
  Type type = sum.getEmitter().getBF16Type();
  return call("bfdot", sum, {sum, weights.as(type), activations.as(type)});
}

/// Looks up each byte of `indices` in up to four registers.
static Val lookupInRegisters(ArrayRef<Val> table, Val indices) {
  Emitter &b = indices.getEmitter();
  SmallVector<Value> operands;
  for (Val part : table)
    operands.push_back(part.as(b.i8));
  Val bytes = indices.as(b.i8);
  operands.push_back(bytes);
  return call("tbl" + Twine(table.size()), bytes, operands);
}

Val ArmIsa::permuteBytes(ArrayRef<uint8_t> table, Val indices,
                         bool mayWrap) const {
  Emitter &b = indices.getEmitter();
  SmallVector<uint8_t> entries(table);
  entries.resize(kRegisterBytes);
  // `tbl` gives zero for an index past the table.
  return lookupInRegisters(b.bytes(entries),
                           mayWrap ? indices & 0x0F0F0F0F : indices)
      .as(b.i32);
}

Val ArmIsa::spreadBits(Val word, std::array<int64_t, 4> shifts, int64_t width,
                       int64_t position) const {
  if (llvm::any_of(shifts, [&](int64_t at) { return at % 8 + width > 8; }))
    return VectorIsa::spreadBits(word, shifts, width, position);
  // `tbl` fetches each byte, and `ushl` moves each by its own signed distance.
  Emitter &b = word.getEmitter();
  SmallVector<uint8_t> sources, distances;
  for (int64_t lane : llvm::seq(kLanes))
    for (int64_t shift : shifts) {
      sources.push_back(4 * lane + shift / 8);
      distances.push_back(position - shift % 8);
    }
  Val bytes = lookupInRegisters(word, b.bytes(sources));
  return call("ushl", bytes, {bytes, b.bytes(distances)}).as(b.i32) &
         (int64_t(llvm::maxUIntN(width)) << position) * 0x01010101;
}

Val ArmIsa::lookupWords(DenseElementsAttr table, Val indices) const {
  int64_t size = table.getNumElements();
  if (size > getWordPermuteSize())
    return VectorIsa::lookupWords(table, indices);
  Emitter &b = indices.getEmitter();
  Type element = table.getElementType();
  SmallVector<Val> registers;
  for (int64_t first = 0; first < size; first += kLanes) {
    SmallVector<Attribute> entries;
    for (int64_t lane : llvm::seq(kLanes))
      entries.push_back(table.getValues<Attribute>()[(first + lane) % size]);
    registers.push_back(b.constant(
        DenseElementsAttr::get(VectorType::get(kLanes, element), entries)));
  }
  // Index i becomes the bytes 4i to 4i + 3.
  return lookupInRegisters(registers, indices * 0x04040404 + 0x03020100)
      .as(element);
}

std::unique_ptr<VectorIsa> bq::getArmIsa(const CpuTarget &target) {
  if (!target.has("dotprod"))
    return nullptr;
  return std::make_unique<ArmIsa>(target);
}
