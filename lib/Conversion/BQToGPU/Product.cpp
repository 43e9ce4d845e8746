//===- Product.cpp - How a team multiplies one step -----------------------===//

#include "BQToGPU/Product.h"

#include "Emit/Numbers.h"
#include "Emit/Rounding.h"

using namespace mlir;
using namespace mlir::bq;

using Operands = MatrixUnit::Operands;

/// The int8 scale of the block that a quad holds.
static Val getBlockScale(const GpuIsa &isa, ArrayRef<Val> octet) {
  static_assert(kStepColumns == 32, "a step is one block of activations");
  Val greatest = getMagnitudeBits(octet.front());
  for (Val x : octet.drop_front())
    greatest = max(greatest, getMagnitudeBits(x));
  return getInt8Scale(isa.reduceQuad(greatest, max));
}

namespace {

//===----------------------------------------------------------------------===//
// Without matrix instructions
//===----------------------------------------------------------------------===//

/// Each quarter sums its own octets in f32, and the quad adds up at the end.
class FloatProduct : public GpuProduct {
public:
  FloatProduct(const GpuIsa &isa, Precision precision, int64_t tokens)
      : GpuProduct(tokens), isa(isa), precision(precision) {}

  int64_t getStepBytes() const override { return tokens * kTokenBytes; }
  int64_t getSumCount() const override { return tokens * kThreadRows; }

  void prepare(ArrayRef<Val> octet, Val token, Val quarter,
               Bytes step) const override {
    Val scale =
        precision == Precision::Int8 ? getBlockScale(isa, octet) : Val();
    (step + token * kTokenBytes + quarter * kOctetBytes)
        .store(llvm::map_to_vector(octet, [&](Val x) {
          if (scale)
            return scale * getInt8Code(x, scale);
          return precision == Precision::BF16 ? roundToBF16(x) : x;
        }));
  }

  void multiply(Octets &weights, Activations activations, const Thread &thread,
                MutableArrayRef<Val> sums) const override {
    auto rows = llvm::map_to_vector(llvm::seq(kThreadRows), [&](int64_t row) {
      return weights.decodeForProduct(row);
    });
    Bytes own = activations.step + thread.getQuarter() * kOctetBytes;
    for (int64_t token : llvm::seq(tokens)) {
      Registers octet =
          (own + token * kTokenBytes).load(sums[0].getType(), kOctetColumns);
      for (int64_t column : llvm::seq(kOctetColumns))
        for (int64_t row : llvm::seq(kThreadRows)) {
          Val &sum = sums[row * tokens + token];
          sum = multiplyAdd(rows[row][column], octet[column], sum);
        }
    }
  }

  SmallVector<Result> finish(ArrayRef<Val> sums,
                             const Thread &thread) const override {
    SmallVector<Result> results;
    for (int64_t first = 0; first < tokens; first += kQuadSize) {
      results.push_back({thread.getQuarter() + first, {}});
      for (int64_t row : llvm::seq(kThreadRows)) {
        ArrayRef<Val> own = sums.drop_front(row * tokens + first);
        results.back().rows.push_back(
            tokens == 1 ? isa.reduceQuad(own.front(), std::plus<>())
                        : isa.scatterSums(own, thread.getQuarter()));
      }
    }
    return results;
  }

private:
  static constexpr int64_t kOctetBytes = kOctetColumns * sizeof(float);
  static constexpr int64_t kTokenBytes = kStepColumns * sizeof(float);

  const GpuIsa &isa;
  Precision precision;
};

//===----------------------------------------------------------------------===//
// With matrix instructions
//===----------------------------------------------------------------------===//

/// Weights are the left operand, so that eight tokens fill an instruction. A
/// thread's four rows make two fragments.
class MatrixProduct : public GpuProduct {
public:
  MatrixProduct(const GpuIsa &isa, int64_t tokens)
      : GpuProduct(tokens), isa(isa), unit(*isa.getMatrixUnit()),
        tiles(tokens / MatrixUnit::kColumns) {}

  int64_t getSumCount() const override { return kThreadRows * 2 * tiles; }
  SmallVector<Result> finish(ArrayRef<Val> sums,
                             const Thread &thread) const override;

  // By default, the activations are bf16, and a thread's words are adjacent.
  int64_t getStepBytes() const override { return tiles * getTileBytes(); }
  void prepare(ArrayRef<Val> octet, Val token, Val quarter,
               Bytes step) const override {
    storeFragment(roundOctet(octet), token, quarter, step);
  }

protected:
  using Fragments = SmallVector<Registers, 2>;

  virtual int64_t getWords() const { return kOctetColumns / 2; }
  virtual int64_t getTileBytes() const {
    return getWords() * MatrixUnit::kRegisterBytes;
  }
  Registers roundOctet(ArrayRef<Val> octet) const;
  void storeFragment(ArrayRef<Val> words, Val token, Val quarter,
                     Bytes step) const;
  Registers loadFragment(Activations activations, int64_t tile,
                         const Thread &thread) const;

  static Fragments getFragments(function_ref<Registers(int64_t row)> getRow);
  MutableArrayRef<Val> getSums(MutableArrayRef<Val> sums, int64_t fragment,
                               int64_t tile) const {
    return sums.slice((fragment * tiles + tile) * 4, 4);
  }
  /// Multiplies over a whole step.
  Registers accumulate(Operands operands, ArrayRef<Val> lhs, ArrayRef<Val> rhs,
                       Registers sums) const;

  const GpuIsa &isa;
  const MatrixUnit &unit;
  int64_t tiles;
};

/// Rounds decoded weights to bf16. Nothing is left to do after the instruction,
/// which suits many tokens.
class ValueProduct : public MatrixProduct {
public:
  ValueProduct(const GpuIsa &isa, const OctetLayout &layout, int64_t tokens,
               bool isStaged)
      : MatrixProduct(isa, tokens), layout(layout), isStaged(isStaged) {}

  void prepare(ArrayRef<Val> octet, Val token, Val quarter,
               Bytes step) const override;
  void multiply(Octets &weights, Activations activations, const Thread &thread,
                MutableArrayRef<Val> sums) const override;
  void settle(MutableArrayRef<Val> sums) const override {
    if (isStaged)
      unit.finishStaged(sums);
  }

private:
  const OctetLayout &layout;
  bool isStaged;
};

/// Multiplies the codes themselves, and scales each group's sums.
class CodeProduct : public MatrixProduct {
public:
  CodeProduct(const GpuIsa &isa, const IntegerForm &form, int64_t tokens)
      : MatrixProduct(isa, tokens), form(form) {}

  void multiply(Octets &weights, Activations activations, const Thread &thread,
                MutableArrayRef<Val> sums) const override;

protected:
  /// Gives the f32 sums of a fragment of codes times a tile's activations.
  using Multiplier = std::function<Registers(ArrayRef<Val>, ArrayRef<Val>)>;

  virtual Registers getCodes(Octets &weights, int64_t row) const {
    return weights.getBF16Codes(row);
  }
  /// A word of codes that are all one.
  virtual int64_t getOnes() const { return 0x3F803F80; }
  virtual Multiplier getMultiplier(Bytes tile, const Thread &thread) const;

  const IntegerForm &form;

private:
  /// The columns of a step that share a factor.
  struct Group {
    int64_t first, size;
  };

  Registers getFactors(Octets &weights, ExprAttr factor, Group group,
                       Val quarter) const;
  Registers keepGroup(Registers words, Group group, Val quarter) const;
};

/// Both operands are bytes. A tile's codes are followed by its tokens' scales.
class ByteProduct : public CodeProduct {
public:
  using CodeProduct::CodeProduct;

  void prepare(ArrayRef<Val> octet, Val token, Val quarter,
               Bytes step) const override;

private:
  /// An integer sum that starts from the bits of this float stays the bits of
  /// a float: this one plus the sum, which is under 32 * 255 * 127 < 2^22. One
  /// multiply-add then both takes it off and applies the token's scale.
  static constexpr double kAnchor = 0x1.8p23;
  static constexpr int64_t kCodeBytes = 2 * MatrixUnit::kRegisterBytes;

  int64_t getWords() const override { return 2; }
  int64_t getTileBytes() const override {
    return kCodeBytes + MatrixUnit::kColumns * 2 * sizeof(float);
  }
  bool isSigned() const { return form.bias > 0; }
  /// A code of `n` bits with a bias of half its range is signed once it is at
  /// the top of its byte, and its first bit is flipped. That saves an addition.
  int64_t getShift() const {
    bool isCentered = form.bytes.empty() && !form.subScale && !form.offset &&
                      llvm::isPowerOf2_64(form.bias) &&
                      form.maxByte < 2 * form.bias;
    return isCentered ? 7 - llvm::Log2_64(form.bias) : 0;
  }
  Registers getCodes(Octets &weights, int64_t row) const override {
    if (getShift() > 0)
      return llvm::map_to_vector(weights.getBytes(row), [&](Val word) {
        return word << getShift() ^ word.like(0x80808080);
      });
    int64_t flipped = isSigned() ? 0x80 : 0;
    return weights.getBytes(row, flipped - form.bias, flipped);
  }
  int64_t getOnes() const override { return 0x01010101; }
  Multiplier getMultiplier(Bytes tile, const Thread &thread) const override;
};

} // namespace

Registers MatrixProduct::roundOctet(ArrayRef<Val> octet) const {
  Registers words;
  for (int64_t column = 0; column < kOctetColumns; column += 2)
    words.push_back(unit.packBF16(octet[column], octet[column + 1]));
  return words;
}

void MatrixProduct::storeFragment(ArrayRef<Val> words, Val token, Val quarter,
                                  Bytes step) const {
  Val lane = token % MatrixUnit::kColumns * kQuadSize + quarter;
  (step + token / MatrixUnit::kColumns * getTileBytes() +
   lane * (getWords() * 4))
      .store(words);
}

Registers MatrixProduct::loadFragment(Activations activations, int64_t tile,
                                      const Thread &thread) const {
  // A single token is then read once, and not beside seven of padding.
  Val token = tiles == 1 ? min(thread.getQuad(), activations.lastToken)
                         : thread.getQuad();
  Val lane = token * kQuadSize + thread.getQuarter();
  return (activations.step + lane * (getWords() * 4) + tile * getTileBytes())
      .loadWords(getWords() * 4);
}

MatrixProduct::Fragments
MatrixProduct::getFragments(function_ref<Registers(int64_t)> getRow) {
  Fragments fragments;
  for (int64_t row = 0; row < kThreadRows; row += 2) {
    Registers upper = getRow(row), lower = getRow(row + 1);
    fragments.emplace_back();
    for (auto [first, second] : llvm::zip(upper, lower))
      fragments.back().append({first, second});
  }
  return fragments;
}

Registers MatrixProduct::accumulate(Operands operands, ArrayRef<Val> lhs,
                                    ArrayRef<Val> rhs, Registers sums) const {
  for (size_t depth : llvm::seq(rhs.size() / 2))
    sums = unit.multiply(operands, lhs.slice(depth * 4, 4),
                         rhs.slice(depth * 2, 2), sums);
  return sums;
}

SmallVector<GpuProduct::Result>
MatrixProduct::finish(ArrayRef<Val> sums, const Thread &thread) const {
  SmallVector<Result> results;
  for (int64_t tile : llvm::seq(tiles))
    for (int64_t column : llvm::seq(2)) {
      results.push_back(
          {thread.getQuarter() * 2 + (tile * MatrixUnit::kColumns + column),
           {}});
      for (int64_t row : llvm::seq(kThreadRows))
        results.back().rows.push_back(
            sums[(row / 2 * tiles + tile) * 4 + row % 2 * 2 + column]);
    }
  return results;
}

void ValueProduct::prepare(ArrayRef<Val> octet, Val token, Val quarter,
                           Bytes step) const {
  if (!isStaged)
    return MatrixProduct::prepare(octet, token, quarter, step);
  Val lane = token % MatrixUnit::kColumns * kQuadSize + quarter;
  Registers words = roundOctet(octet);
  for (int64_t word : llvm::seq(getWords()))
    (step + lane * 4 +
     MatrixUnit::getStagedOffset(token.getEmitter().index(word / 2),
                                 token / MatrixUnit::kColumns, tiles, word % 2))
        .store(words[word]);
}

void ValueProduct::multiply(Octets &weights, Activations activations,
                            const Thread &thread,
                            MutableArrayRef<Val> sums) const {
  Fragments lhs = getFragments([&](int64_t row) {
    Registers values = weights.decodeForProduct(row), words;
    for (int64_t column = 0; column < kOctetColumns; column += 2)
      words.push_back(
          layout.packBF16(unit, values[column], values[column + 1]));
    return words;
  });
  if (isStaged)
    return unit.startStaged(lhs, activations.step, thread.getLane(), sums);
  for (int64_t tile : llvm::seq(tiles)) {
    Registers rhs = loadFragment(activations, tile, thread);
    for (int64_t fragment : llvm::seq(std::ssize(lhs))) {
      MutableArrayRef<Val> own = getSums(sums, fragment, tile);
      llvm::copy(accumulate(Operands::BF16, lhs[fragment], rhs, Registers(own)),
                 own.begin());
    }
  }
}

/// A group's factor in each row.
Registers CodeProduct::getFactors(Octets &weights, ExprAttr factor, Group group,
                                  Val quarter) const {
  int64_t owner = group.first / kOctetColumns;
  return llvm::map_to_vector(llvm::seq(kThreadRows), [&](int64_t row) {
    Val value = weights.evaluate(factor, row, group.first % kOctetColumns);
    // It may be another quarter's.
    for (int32_t bit : {1, 2})
      if (bit * kOctetColumns >= group.size)
        value =
            select(isEqual(quarter & bit, quarter.like(double(owner & bit))),
                   value, isa.exchange(value, bit));
    return value;
  });
}

/// Clears the activations outside a group.
Registers CodeProduct::keepGroup(Registers words, Group group,
                                 Val quarter) const {
  if (group.size == kStepColumns)
    return words;
  for (int64_t word : llvm::seq(getWords())) {
    Val own = quarter * kOctetColumns + word * kOctetColumns / getWords();
    words[word] =
        select(isBelow(own - group.first, own.like(double(group.size))),
               words[word], words[word].like(0));
  }
  return words;
}

void CodeProduct::multiply(Octets &weights, Activations activations,
                           const Thread &thread,
                           MutableArrayRef<Val> sums) const {
  Val quarter = thread.getQuarter();
  Emitter &b = quarter.getEmitter();
  Fragments codes =
      getFragments([&](int64_t row) { return getCodes(weights, row); });
  // An offset is the scale of codes that are all one.
  Registers ones(codes.front().size(), b.constant(b.i32, double(getOnes())));
  struct Term {
    Group group;
    bool isOffset;
    Registers factors;
  };
  SmallVector<Term, 2> terms;
  auto addTerms = [&](ExprAttr factor, int64_t size, bool isOffset) {
    for (Group group{0, size}; group.first < kStepColumns; group.first += size)
      terms.push_back(
          {group, isOffset, getFactors(weights, factor, group, quarter)});
  };
  addTerms(form.scale, form.subScale ? kStepColumns : form.groupSize, false);
  if (form.offset)
    addTerms(form.offset, form.groupSize, true);

  for (int64_t tile : llvm::seq(tiles)) {
    Registers words = loadFragment(activations, tile, thread);
    Multiplier multiplier =
        getMultiplier(activations.step + tile * getTileBytes(), thread);
    for (const Term &term : terms) {
      Registers rhs = keepGroup(words, term.group, quarter);
      Registers totals = term.isOffset ? multiplier(ones, rhs) : Registers();
      for (int64_t fragment : llvm::seq(std::ssize(codes))) {
        Registers products =
            term.isOffset ? totals : multiplier(codes[fragment], rhs);
        MutableArrayRef<Val> own = getSums(sums, fragment, tile);
        for (int64_t entry : llvm::seq(4))
          own[entry] =
              multiplyAdd(products[term.isOffset ? entry % 2 : entry],
                          term.factors[fragment * 2 + entry / 2], own[entry]);
      }
    }
  }
}

CodeProduct::Multiplier CodeProduct::getMultiplier(Bytes tile,
                                                   const Thread &) const {
  Emitter &b = tile.offset.getEmitter();
  return [this, zero = b.constant(b.f32, 0)](ArrayRef<Val> lhs,
                                             ArrayRef<Val> rhs) {
    return accumulate(Operands::BF16, lhs, rhs, Registers(4, zero));
  };
}

void ByteProduct::prepare(ArrayRef<Val> octet, Val token, Val quarter,
                          Bytes step) const {
  Emitter &b = token.getEmitter();
  Val scale = getBlockScale(isa, octet);
  Registers words(getWords(), b.constant(b.i32, 0));
  for (int64_t column : llvm::seq(kOctetColumns))
    words[column / 4] =
        words[column / 4] | (getInt8Code(octet[column], scale).to(b.i32) & 0xFF)
                                << column % 4 * 8;
  storeFragment(words, token, quarter, step);

  // The anchor has two significant bits, so this makes their product exact.
  scale = ((scale / (1 << getShift())).as(b.i32) & -4).as(b.f32);
  (step + token / MatrixUnit::kColumns * getTileBytes() + kCodeBytes +
   token % MatrixUnit::kColumns * 8)
      .store({scale, scale * scale.like(-kAnchor)});
}

CodeProduct::Multiplier ByteProduct::getMultiplier(Bytes tile,
                                                   const Thread &thread) const {
  Emitter &b = tile.offset.getEmitter();
  Registers factors =
      (tile + thread.getQuarter() * kVectorBytes + kCodeBytes).load(b.f32, 4);
  return [this, &b, factors](ArrayRef<Val> lhs, ArrayRef<Val> rhs) {
    Registers sums = accumulate(
        isSigned() ? Operands::SignedBytes : Operands::UnsignedBySignedBytes,
        lhs, rhs, Registers(4, b.constant(b.f32, kAnchor).as(b.i32)));
    for (int64_t entry : llvm::seq(4))
      sums[entry] = multiplyAdd(sums[entry].as(b.f32), factors[entry % 2 * 2],
                                factors[entry % 2 * 2 + 1]);
    return sums;
  };
}

//===----------------------------------------------------------------------===//
// The choice
//===----------------------------------------------------------------------===//

std::string bq::explainFloatProduct(const GpuIsa &isa,
                                    const OctetLayout &layout,
                                    Precision precision) {
  if (!isa.getMatrixUnit())
    return "the target has no matrix instructions";
  if (precision == Precision::F32)
    return "the input is not rounded to int8 or bf16";
  if (precision == Precision::Int8 && !layout.form)
    return "the format has no integer form: " + layout.whyNoForm;
  return "";
}

std::unique_ptr<GpuProduct> bq::createProduct(const GpuIsa &isa,
                                              const OctetLayout &layout,
                                              Precision precision,
                                              int64_t tokens, bool isStaged) {
  if (!explainFloatProduct(isa, layout, precision).empty())
    return std::make_unique<FloatProduct>(isa, precision, tokens);
  if (precision == Precision::Int8)
    return std::make_unique<ByteProduct>(isa, *layout.form, tokens);
  // Scaling the sums costs less than scaling the weights, while those are more.
  if (!isStaged && layout.form && layout.form->groupSize * 2 >= kStepColumns)
    return std::make_unique<CodeProduct>(isa, *layout.form, tokens);
  return std::make_unique<ValueProduct>(isa, layout, tokens, isStaged);
}
