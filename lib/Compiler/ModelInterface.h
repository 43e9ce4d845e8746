//===- ModelInterface.h - The sessions of a whole model ---------*- C++ -*-===//

#ifndef BQ_LIB_COMPILER_MODELINTERFACE_H
#define BQ_LIB_COMPILER_MODELINTERFACE_H

#include "bq/Runtime/Model.h"
#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <array>

namespace mlir {
class ModuleOp;
} // namespace mlir

namespace mlir::bq {
struct Entry;

struct ModelInterface {
  /// Reads the module's `bq.model`, and checks the functions that go with it.
  static FailureOr<ModelInterface> get(ModuleOp module,
                                       ArrayRef<Entry> entries);

  /// The runtime's functions that take the model's table, and the others.
  static constexpr StringRef kTableFunctions[] = {"info", "load"};
  static constexpr StringRef kOtherFunctions[] = {
      "unload",          "session_create",  "session_free",
      "session_prefill", "session_decode",  "session_decode_batch",
      "session_length",  "session_truncate"};
  static constexpr StringRef kTypes[] = {"model", "model_info", "session"};

  int64_t vocabulary = 0, contextLimit = 0, bos = -1, pad = -1;
  SmallVector<int64_t> eos;
  /// The number of the entry for each `BQRTModelFunction`.
  std::array<size_t, BQRT_MODEL_FUNCTIONS> entries{};
};

} // namespace mlir::bq

#endif // BQ_LIB_COMPILER_MODELINTERFACE_H
