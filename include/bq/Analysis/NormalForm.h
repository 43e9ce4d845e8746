//===- NormalForm.h - Values as scales times codes --------------*- C++ -*-===//
//
// The normal form of a format is
//
//   w[i] = sum over terms of scale(group of i) * code(i)
//
// where a code may be the constant 1, which makes its term an offset. It is
// derived from a packed layout's value, so its fields are slots.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_ANALYSIS_NORMALFORM_H
#define BQ_ANALYSIS_NORMALFORM_H

#include "bq/Analysis/CodeTable.h"
#include "bq/Analysis/PackedLayout.h"
#include "llvm/Support/Error.h"

namespace mlir::bq {

/// A normal form `scale * (byte - bias) + offset`, in which `byte` is unsigned.
struct IntegerForm {
  /// The error says what keeps the format from having such a form.
  static llvm::Expected<IntegerForm> get(const PackedLayout &layout);

  /// Moves a small integer factor of the scale into the byte, if the rest of
  /// the scale is then constant over a step.
  void foldSubScale();

  /// Floats that are constant over each `groupSize` columns. `offset` may be
  /// null.
  ExprAttr scale;
  ExprAttr offset;
  int64_t groupSize = 0;
  /// What `foldSubScale` multiplies the byte by, or null.
  ExprAttr subScale;

  int64_t bias = 0;
  int64_t maxByte = 0;

  /// The byte is `bytes[index]`, with the index made of `inputs`, or the index
  /// itself if `bytes` is empty. Without inputs, it is `code + bias`.
  SmallVector<CodeInput, 2> inputs;
  SmallVector<uint8_t> bytes;
  ExprAttr code;
};

/// A normal form `scale * code` that every format has, since the code may be
/// the whole value.
struct FloatForm {
  /// With `inBF16`, splits off a scale only if bf16 then holds the code
  /// exactly.
  static FloatForm get(const PackedLayout &layout, bool inBF16);

  /// A float that is constant over a step, or null.
  ExprAttr scale;
  /// A float.
  ExprAttr code;
};

/// Whether a product in bf16 would round none of the format's values.
bool hasBF16Codes(const PackedLayout &layout);

/// The narrowest precision that holds the format's codes exactly.
Precision getCodePrecision(const PackedLayout &layout);

} // namespace mlir::bq

#endif // BQ_ANALYSIS_NORMALFORM_H
