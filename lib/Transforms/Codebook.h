//===- Codebook.h - The values of bare codes --------------------*- C++ -*-===//

#ifndef BQ_LIB_TRANSFORMS_CODEBOOK_H
#define BQ_LIB_TRANSFORMS_CODEBOOK_H

#include "bq/Dialect/BQ/IR/FormatFacts.h"

#include <optional>

namespace mlir::bq {

/// What each code stands for, in a format whose elements are each a function of
/// one field of at most eight bits.
class Codebook {
public:
  static std::optional<Codebook> get(FormatAttr format);

  /// The format, with an encoder that picks the nearest code.
  FormatAttr getEncodable(function_ref<InFlightDiagnostic()> emitError) const;

  /// Reads an element from consecutive blocks.
  double decode(DenseElementsAttr bytes, int64_t index) const;
  /// The nearest value that has a code.
  double round(double value) const;
  /// The greatest distance between neighbouring finite values.
  double getWidestGap() const;

private:
  Codebook(FormatAttr format, ExprAttr field);
  /// The encoder's statement.
  ExprAttr getStore() const;

  FormatAttr format;
  FormatFacts facts;
  ExprAttr field;
  IntRange range;
  /// For each code, from `range.min` on.
  SmallVector<float> values;
  /// The finite values, in order.
  SmallVector<float> sorted;
};

} // namespace mlir::bq

#endif // BQ_LIB_TRANSFORMS_CODEBOOK_H
