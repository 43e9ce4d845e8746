//===- Diagnostics.h - How the compiler's tools report ----------*- C++ -*-===//

#ifndef BQ_COMPILER_DIAGNOSTICS_H
#define BQ_COMPILER_DIAGNOSTICS_H

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/Error.h"

namespace mlir::bq {

/// Emits an error that has no place in the IR.
inline InFlightDiagnostic refuse(MLIRContext *context) {
  return emitError(UnknownLoc::get(context));
}

inline LogicalResult report(MLIRContext *context, llvm::Error error) {
  if (error)
    return refuse(context) << toString(std::move(error));
  return success();
}

template <typename T>
FailureOr<T> report(MLIRContext *context, llvm::Expected<T> value) {
  if (value)
    return std::move(*value);
  return report(context, value.takeError());
}

/// Prints each diagnostic as one line. Notes are dropped, and so are the errors
/// after the first, which are its consequences.
class OneLineDiagnosticHandler : public ScopedDiagnosticHandler {
public:
  explicit OneLineDiagnosticHandler(MLIRContext *context);

private:
  void print(Diagnostic &diagnostic);

  bool sawError = false;
};

/// Prints which kernel each op gets, and why.
LogicalResult enableKernelRemarks(MLIRContext *context);

} // namespace mlir::bq

#endif // BQ_COMPILER_DIAGNOSTICS_H
