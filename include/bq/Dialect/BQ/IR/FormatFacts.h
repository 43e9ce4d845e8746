//===- FormatFacts.h - What holds for each element --------------*- C++ -*-===//
//
// Blocks are small, so every expression can be evaluated for every element.
// That gives the bits that each field reads, each integer's range, and the
// groups of elements over which each expression is constant.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_DIALECT_BQ_IR_FORMATFACTS_H
#define BQ_DIALECT_BQ_IR_FORMATFACTS_H

#include "bq/Dialect/BQ/IR/BQAttrs.h"

#include <memory>
#include <vector>

namespace mlir::bq {

/// A closed interval of integers.
struct IntRange {
  int64_t min = 0;
  int64_t max = 0;

  bool isConstant() const { return min == max; }
  bool isWithin(int64_t low, int64_t high) const {
    return low <= min && max <= high;
  }
  IntRange join(IntRange other) const {
    return {std::min(min, other.min), std::max(max, other.max)};
  }
  std::string str() const;
  /// The number of bits that hold `value - min`.
  int64_t getWidth() const { return llvm::bit_width(uint64_t(max - min)); }
};

/// Applies a binary integer operator. A shift or divisor that no valid format
/// reaches is clamped, so that callers may try values that never occur.
int64_t applyIntegerOperator(ExprKind kind, int64_t lhs, int64_t rhs);

/// Answers questions about any expression over a block of a given size,
/// analyzing it when first asked.
class FormatFacts {
public:
  explicit FormatFacts(int64_t elements) : elements(elements) {}

  /// Checks constraints C2 to C6 of `#bq.format`.
  LogicalResult verify(function_ref<InFlightDiagnostic()> emitError,
                       int64_t bytes, ExprAttr root) const;

  /// The range of an integer expression at one element, or at any. A field's
  /// offset has a constant range at each element.
  IntRange getRange(ExprAttr expr, int64_t element) const;
  IntRange getRange(ExprAttr expr) const;

  /// Whether `root` breaks constraint C4, so that its ranges are wrong.
  bool mayOverflow(ExprAttr root) const;

  /// The first element at which `expr` is known to have the value that it has
  /// at `element`. A reduction spans the elements that have one leader.
  int64_t getLeader(ExprAttr expr, int64_t element) const {
    return getLeaders(expr)[element];
  }

  /// The largest p that divides the block, such that `expr` has one value in
  /// each aligned run of p elements.
  int64_t getGroupSize(ExprAttr expr) const;

  /// Whether `expr` depends on the block's bits or on `x`, and not just on `i`.
  bool readsBits(ExprAttr expr) const { return get(expr).readsBits; }

  int64_t getElements() const { return elements; }

private:
  struct Node {
    /// One per element. Those of floats mean nothing.
    std::vector<IntRange> ranges;
    bool readsBits = false;
  };

  const Node &get(ExprAttr expr) const;
  Node analyze(ExprAttr expr) const;
  IntRange inferRange(ExprAttr expr, int64_t element) const;
  std::vector<IntRange> inferReductionRanges(ExprAttr expr) const;
  ArrayRef<int32_t> getLeaders(ExprAttr expr) const;
  SmallVector<int64_t, 4> identifyValue(ExprAttr expr, int64_t element) const;
  LogicalResult verifyOperands(function_ref<InFlightDiagnostic()> emitError,
                               ExprAttr expr, int64_t element,
                               int64_t bytes) const;

  int64_t elements;
  mutable DenseMap<ExprAttr, std::shared_ptr<const Node>> nodes;
  mutable DenseMap<ExprAttr, std::vector<int32_t>> leaders;
};

} // namespace mlir::bq

#endif // BQ_DIALECT_BQ_IR_FORMATFACTS_H
