//===- Octets.h - How a thread reads packed weights -------------*- C++ -*-===//
//
// GPUs read the CPU's packed layout. Each quarter of a quad takes an *octet*,
// eight adjacent columns of a step, of one row or of four. A container holds
// its rows side by side, so four rows are one load of up to 16 bytes.
//
// A sum does not care about the order of its terms, so an octet is also a
// thread's share of a matrix instruction's operand, and nothing is shuffled.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_CONVERSION_BQTOGPU_OCTETS_H
#define BQ_LIB_CONVERSION_BQTOGPU_OCTETS_H

#include "BQToGPU/GpuIsa.h"
#include "bq/Analysis/NormalForm.h"

#include <array>

namespace mlir::bq {

inline constexpr int64_t kOctetColumns = kStepColumns / kQuadSize;
/// The rows that a thread of a product reads, and that a team does.
inline constexpr int64_t kThreadRows = 4;
inline constexpr int64_t kTeamRows = kThreadRows * kTeamSize / kQuadSize;

/// A packed layout, as the quarters of a quad see it.
class OctetLayout {
public:
  using ByQuarter = std::array<int64_t, kQuadSize>;

  /// A container, which may be another for each quarter.
  struct Load {
    bool operator==(const Load &) const = default;

    bool inHeader;
    int64_t bytes;
    ByQuarter offsets;
  };

  /// Bits that lie `shift + moreShift[quarter]` into a load.
  struct Place {
    Load load;
    int64_t shift;
    ByQuarter moreShift;
  };

  explicit OctetLayout(FormatAttr format);

  static Place locate(const Slot &slot, const Plane &plane, int64_t column);

  /// Loads the words of `rows` rows from `row` on, for `count` steps from
  /// `first` on. Both are multiples of their counts, and the steps are either
  /// in one block or whole blocks.
  Registers fetch(Bytes panel, Val row, int64_t rows, Val first, int64_t count,
                  Val quarter) const;
  /// How many words that gives for each step, and where a load's start.
  int64_t countWords(int64_t rows) const;
  /// How many of them are the same for all the steps of a block.
  int64_t countHeaderWords(int64_t rows) const;
  int64_t findWords(const Load &load, int64_t rows) const;

  /// Restates an expression over a step as one over an octet, in which the
  /// field `quarter` stands for the thread's.
  ExprAttr restate(ExprAttr expr) const;

  /// Rounds two decoded values to bf16, in the halves of a word.
  Val packBF16(const MatrixUnit &unit, Val low, Val high) const;

  const PackedLayout packed;
  const FormatFacts stepFacts{kStepColumns}, facts{kOctetColumns};
  const ExprAttr quarter;
  /// Present if the codes are integers that a signed or unsigned byte holds.
  std::optional<IntegerForm> form;
  std::string whyNoForm;

private:
  SmallVector<Load> loads;
  mutable DenseMap<ExprAttr, ExprAttr> restated;
};

/// Decodes what a thread has fetched of one step.
class Octets {
public:
  Octets(const OctetLayout &layout, const GpuIsa &isa, ArrayRef<Val> words,
         int64_t rows, Val quarter);
  Octets(const Octets &) = delete;
  ~Octets();

  /// Evaluates an expression over the step, exactly as it is written.
  Val evaluate(ExprAttr expr, int64_t row, int64_t column);
  /// A row's eight values, bit for bit.
  Registers decode(int64_t row);
  /// The same for a product, which lets the factors regroup.
  Registers decodeForProduct(int64_t row);

  // The rest need a matrix unit and the layout's form.

  /// Two words of the form's bytes, each as `(byte + addend) ^ flipped`.
  Registers getBytes(int64_t row, uint8_t addend = 0, uint8_t flipped = 0);
  /// The eight codes, as four pairs of bf16s.
  Registers getBF16Codes(int64_t row);

private:
  class RowReader;

  /// A word, and how far into it the bits at `place` start.
  std::pair<Val, int64_t> getBits(const OctetLayout::Place &place, int64_t row);
  /// The eight bytes as f32s, each plus `kAnchor`.
  Registers getAnchoredBytes(int64_t row);
  Val gatherBytes(int64_t half, function_ref<Val(int64_t column)> getByte);
  Val readFieldBytes(ExprAttr field, int64_t row, int64_t half);
  Val readGridBytes(const CodeInput &grid, int64_t row, int64_t half);
  Registers lookUpBytes(ArrayRef<uint8_t> table, ArrayRef<Val> indices);
  Val permute(Val low, Val high, int64_t nibbles) const;

  const OctetLayout &layout;
  const GpuIsa &isa;
  Emitter &b;
  Registers words;
  Val quarter;
  SmallVector<std::unique_ptr<RowReader>, kThreadRows> readers;
};

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOGPU_OCTETS_H
