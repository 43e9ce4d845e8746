//===- CodeTable.h - A code's every possible value --------------*- C++ -*-===//
//
// A code usually depends on a few bits. Trying them all reveals what it is
// (integers, halves, exact in bf16) whatever way the declaration spells it.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_ANALYSIS_CODETABLE_H
#define BQ_ANALYSIS_CODETABLE_H

#include "bq/Dialect/BQ/IR/FormatFacts.h"

#include <optional>

namespace mlir::bq {

/// Bits `[position, position + width)` of a code table's index.
struct CodeInput {
  bool isGrid() const { return !dictionary.empty(); }

  /// A field, or a grid: a lookup `table[field, f(i)]`.
  ExprAttr expr;
  int64_t position = 0;
  int64_t width = 0;
  /// The distinct entries of a grid. The input is an index into them.
  SmallVector<double> dictionary;
};

struct CodeTable {
  /// Fails if `code` depends on `i` itself or on more than eight bits.
  static std::optional<CodeTable> get(ExprAttr code, const FormatFacts &facts);

  SmallVector<CodeInput, 2> inputs;
  SmallVector<double> values;
};

/// Facts about the expressions of a step, with their code tables.
class StepFacts : public FormatFacts {
public:
  using FormatFacts::FormatFacts;

  /// Returns null where `CodeTable::get` fails.
  const CodeTable *getTable(ExprAttr expr) const;

private:
  mutable DenseMap<ExprAttr, std::shared_ptr<const CodeTable>> tables;
};

/// An entry of an integer or float table, by its row-major index.
double getTableEntry(DenseElementsAttr table, int64_t index);

/// Gives the value of `i`, or of a field whose one operand is its bit offset.
using LeafReader = function_ref<double(ExprAttr, ArrayRef<double> operands)>;

/// Evaluates `expr`, and records in `known` each part that was not yet there.
/// A double holds either kind of value exactly. `readLeaf` may be left out if
/// `known` covers the leaves.
double evaluate(ExprAttr expr, DenseMap<ExprAttr, double> &known,
                LeafReader readLeaf = {});

} // namespace mlir::bq

#endif // BQ_ANALYSIS_CODETABLE_H
