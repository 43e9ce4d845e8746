//===- WeightOnly.h - What depends only on weights --------------*- C++ -*-===//

#ifndef BQ_LIB_TRANSFORMS_WEIGHTONLY_H
#define BQ_LIB_TRANSFORMS_WEIGHTONLY_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::bq {

/// Finds the ops whose results follow from files and constants alone.
class WeightOnlyOps {
public:
  explicit WeightOnlyOps(Operation *root);

  bool contains(Operation *op) const { return readsFile.contains(op); }
  bool dependsOnFile(Operation *op) const { return readsFile.lookup(op); }
  /// In program order, without the ops inside them.
  auto getOps() const { return llvm::make_first_range(readsFile); }

private:
  llvm::MapVector<Operation *, bool> readsFile;
};

/// An op's operands, and what its regions use from outside.
SetVector<Value> getInputs(Operation *op);

} // namespace mlir::bq

#endif // BQ_LIB_TRANSFORMS_WEIGHTONLY_H
