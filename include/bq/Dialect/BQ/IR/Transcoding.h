//===- Transcoding.h - How one format's bits give another's -----*- C++ -*-===//
//
// Quantizing, requantizing and converting without loss all come down to one
// thing: each field of the result is an expression over the bits of the source.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_DIALECT_BQ_IR_TRANSCODING_H
#define BQ_DIALECT_BQ_IR_TRANSCODING_H

#include "bq/Dialect/BQ/IR/BQAttrs.h"
#include "llvm/Support/Error.h"

namespace mlir::bq {

/// Describes a span: the shortest run of whole blocks in both formats.
struct Transcoding {
  /// Runs the encoder of `target` on an array of f32, or on decoded blocks.
  static Transcoding getQuantizing(FormatAttr target);
  static Transcoding getRequantizing(FormatAttr source, FormatAttr target);

  /// Keeps every value. The error says what stands in the way.
  static llvm::Expected<Transcoding> getLossless(FormatAttr source,
                                                 FormatAttr target);

  /// Checks the constraints of `#bq.format` on an encoder.
  static LogicalResult
  verifyEncoder(function_ref<InFlightDiagnostic()> emitError, int64_t elements,
                int64_t bytes, ExprAttr value, ArrayRef<ExprAttr> stores);

  /// The `width` bits at `offset` are the integer `value` at `element`.
  struct Write {
    int64_t offset;
    int64_t width;
    ExprAttr value;
    int64_t element;

    bool operator==(const Write &) const = default;
  };

  int64_t elements = 0;
  int64_t sourceBytes = 0;
  int64_t targetBytes = 0;
  /// These do not overlap. The remaining bits are zero.
  std::vector<Write> writes;
};

/// A format with blocks of one element, to which `format` converts without
/// loss: a byte that holds the code, if `format` is bare codes, or else f32.
FormatAttr getElementFormat(FormatAttr format);

/// The reverse: if `format` has a byte for each narrower code, gives those
/// codes as a stream with no gaps. Otherwise returns `format`.
FormatAttr getDenseFormat(FormatAttr format);

/// Restates a format's value for a run of its blocks, `elements` long.
ExprAttr getRepeatedValue(FormatAttr format, int64_t elements);

} // namespace mlir::bq

#endif // BQ_DIALECT_BQ_IR_TRANSCODING_H
