//===- ExprEmitter.h - Evaluates a format's expressions ---------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_EMIT_EXPREMITTER_H
#define BQ_LIB_CONVERSION_EMIT_EXPREMITTER_H

#include "bq/Conversion/Emitter.h"
#include "bq/Dialect/BQ/IR/FormatFacts.h"

namespace mlir::bq {

/// Emits expressions exactly as they are written, as i32 and f32 scalars or as
/// vectors with a lane for each row. Subclasses say where fields come from.
class ExprEmitter {
public:
  ExprEmitter(Emitter &b, const FormatFacts &facts) : b(b), facts(facts) {}
  virtual ~ExprEmitter() = default;

  /// An element known only at run time is an i32, and the same on every call.
  /// Reductions need a known one.
  struct Element {
    int64_t known = 0;
    Val dynamic = {};
  };

  Val emit(ExprAttr expr, Element element);

protected:
  virtual Val emitNew(ExprAttr expr, Element element);
  /// Returns the field's bits, in the low end of an i32 that is otherwise zero.
  virtual Val readField(ExprAttr field, Element element) = 0;
  virtual Val lookup(DenseElementsAttr table, Val flatIndex) {
    return b.lookup(table, flatIndex);
  }

  Emitter &b;
  const FormatFacts &facts;

private:
  Val emitReduction(ExprAttr expr, int64_t element);
  Val emitOperator(ExprAttr expr, Val lhs, Val rhs);

  DenseMap<std::pair<ExprAttr, int64_t>, Val> emitted;
};

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_EMIT_EXPREMITTER_H
