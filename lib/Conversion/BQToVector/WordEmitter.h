//===- WordEmitter.h - Evaluates a layout's value on words ------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOVECTOR_WORDEMITTER_H
#define BQ_LIB_CONVERSION_BQTOVECTOR_WORDEMITTER_H

#include "BQToVector/Kernels.h"
#include "Emit/ExprEmitter.h"

namespace mlir::bq {

/// Emits expressions over a layout's slots with the target's table lookups.
class WordEmitter : public ExprEmitter {
public:
  WordEmitter(const Kernel &kernel, Emitter &b)
      : ExprEmitter(b, kernel.facts), kernel(kernel) {}

  /// The value of an expression at a column of a step.
  Val evaluate(ExprAttr expr, int64_t column) {
    return emit(expr, {.known = column}).broadcast(getIsa().getLanes());
  }

  Emitter &getEmitter() const { return b; }
  const StepFacts &getFacts() const { return kernel.facts; }
  const VectorIsa &getIsa() const { return kernel.isa; }

protected:
  /// Returns the index into a code table, or null if its inputs are not at
  /// hand.
  virtual Val readIndex(ArrayRef<CodeInput> inputs, int64_t column) = 0;

  Val emitNew(ExprAttr expr, Element element) override;
  Val lookupValues(ArrayRef<double> values, bool floating, Val indices);

  const Kernel &kernel;

private:
  Val lookup(DenseElementsAttr table, Val flatIndex) override;
};

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOVECTOR_WORDEMITTER_H
