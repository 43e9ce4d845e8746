//===- VectorIsa.h - What differs between CPUs ------------------*- C++ -*-===//

#ifndef BQ_CONVERSION_VECTORISA_H
#define BQ_CONVERSION_VECTORISA_H

#include "bq/Conversion/Memory.h"
#include "bq/Target/CpuTarget.h"

#include <array>
#include <memory>

namespace mlir::bq {

/// A block of results held in registers.
struct Tile {
  /// The number of vectors of weight rows.
  int64_t strips;
  int64_t tokens;
};

/// Tile sizes for one kind of product.
struct Schedule {
  /// For few tokens: the first tile with room for all of them makes one pass
  /// over the weights, decoding them in registers.
  SmallVector<Tile> streaming;
  /// For more: `stagedBytes` of weights at a time are decoded into the cache,
  /// and run against up to `stagedTiles` tiles of tokens. This tile has at most
  /// one token more than the last streaming one.
  Tile staged;
  int64_t stagedBytes;
  int64_t stagedTiles;
};

/// How a target multiplies bytes that range from zero to some maximum.
struct ByteDotPlan {
  /// How many words' products may be summed in 16 bits before they widen.
  int64_t wordsPerSum = 1;
  /// What `arrangeBytes` subtracts from each weight: 0, or 128 for a signed
  /// one.
  int64_t bias = 0;
  /// How many adjacent operands stand for each word of bytes.
  int64_t operandsPerWord = 1;
};

/// Gives a step's weight operands by number. Each is a word.
using WeightOperands = std::function<Val(int64_t)>;

/// The byte products of a tile over `quads` runs of four columns.
struct ByteTile {
  ArrayRef<WeightOperands> strips;
  /// Where each token's 32 bytes are.
  ArrayRef<Address> records;
  int64_t firstQuad;
  int64_t quads;
  int64_t maxByte;
};

/// The kernel generator's view of a CPU. A "word" is a vector of i32 with a
/// lane for each weight row. This class itself uses only portable ops.
class VectorIsa {
public:
  static std::unique_ptr<VectorIsa> get(const CpuTarget &target);
  virtual ~VectorIsa() = default;

  /// 4, 8 or 16.
  virtual int64_t getLanes() const { return 4; }
  /// A step with several groups keeps one more sum for each result.
  virtual Schedule getIntegerSchedule(bool severalGroups, bool hasGrid) const;
  /// Compact weights take longer to decode than to fetch.
  virtual Schedule getFloatSchedule(bool isCompact) const;
  /// Here strips are vectors of queries, and `tokens` divides the lanes.
  virtual Tile getAttentionTile() const { return {2, 4}; }

  /// Whether to round the product must not depend on the optimizer.
  virtual Val multiplyAdd(Val lhs, Val rhs, Val sum) const {
    return lhs * rhs + sum;
  }

  /// Returns, in every lane, an element of an array of i32 or f32 whose length
  /// is a multiple of four.
  virtual Val broadcastElement(Address array, int64_t index, Type type) const {
    return (array + 4 * index).loadScalar(type).broadcast(getLanes());
  }

  virtual ByteDotPlan planByteDot(int64_t maxByte) const { return {}; }
  /// Returns an operand that `dotTile` takes in place of the words of `bytes`.
  /// Work done here is shared by all the tiles that use staged weights.
  virtual Val arrangeBytes(function_ref<Val(int64_t)> bytes, int64_t operand,
                           int64_t maxByte) const;
  /// Adds to each lane of `dots[token * strips.size() + strip]` the products of
  /// its unsigned weight bytes and its activations, which are from -127 to 127.
  virtual void dotTile(const ByteTile &tile, MutableArrayRef<Val> dots) const;

  /// The other two are called only if this is true.
  virtual bool hasBF16Dot() const { return false; }
  /// Rounds two f32 vectors into the low and high halves of a word.
  virtual Val packBF16(Val low, Val high) const { return {}; }
  virtual Val dotBF16(Val sum, Val weights, Val activations) const {
    return {};
  }

  /// The longest table that `permuteBytes` takes.
  virtual int64_t getPermuteSize() const { return 16; }
  /// Replaces each byte of a word by its entry in `table`, whose size is a
  /// power of two. If the table is of the longest size, larger indices wrap.
  virtual Val permuteBytes(ArrayRef<uint8_t> table, Val indices,
                           bool mayWrap) const;

  /// Like `permuteBytes`, for a table of any size. An index of more than eight
  /// bits continues in the same byte of `highIndices`.
  Val lookupBytes(ArrayRef<uint8_t> table, Val indices, Val highIndices = {},
                  bool mayWrap = false) const;

  /// Returns the word whose byte j holds, at `position`, the `width` bits that
  /// `word` has at `shifts[j]`. Its other bits are zero.
  virtual Val spreadBits(Val word, std::array<int64_t, 4> shifts, int64_t width,
                         int64_t position) const;

  /// Whether gathering a word beats loading its lanes one by one.
  virtual bool hasGather() const { return false; }
  /// The longest table that `lookupWords` reads with one instruction.
  virtual int64_t getWordPermuteSize() const { return 0; }
  /// Reads an i32 or f32 table at a word of indices.
  virtual Val lookupWords(DenseElementsAttr table, Val indices) const;

protected:
  /// Gets the number of a dot product, how many of its quads this one makes,
  /// the quad's operands and its activations.
  using ByteProduct = function_ref<void(size_t, int64_t, ArrayRef<Val>, Val)>;
  /// Goes quad by quad, so that each operand is needed only briefly.
  void forEachByteProduct(const ByteTile &tile, ByteProduct multiply) const;
};

/// Returns null for a CPU that is not an x86 with AVX2.
std::unique_ptr<VectorIsa> getX86Isa(const CpuTarget &target);
/// Returns null for a CPU that is not an Arm with dotprod.
std::unique_ptr<VectorIsa> getArmIsa(const CpuTarget &target);

/// Makes a word of the entries of a table at scalar indices.
Val lookupEachLane(DenseElementsAttr table, ArrayRef<Val> indices);

/// Moves the bits of `word` at `from` to `to`, and keeps those in `mask`.
Val moveBits(Val word, int64_t from, int64_t to, int64_t mask);

} // namespace mlir::bq

#endif // BQ_CONVERSION_VECTORISA_H
