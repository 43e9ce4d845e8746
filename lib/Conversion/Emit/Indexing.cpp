//===- Indexing.cpp - Single elements of buffers --------------------------===//

#include "Emit/Indexing.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::bq;

Val bq::loadAt(Value buffer, ArrayRef<Val> indices) {
  return indices.front().getEmitter().emit<memref::LoadOp>(
      buffer, llvm::to_vector_of<Value>(indices));
}

void bq::storeAt(Val value, Value buffer, ArrayRef<Val> indices) {
  memref::StoreOp::create(value.getEmitter(), value, buffer,
                          llvm::to_vector_of<Value>(indices));
}

Val bq::isBelow(Val index, Val limit) {
  return index.getEmitter().emit<arith::CmpIOp>(arith::CmpIPredicate::ult,
                                                index, limit);
}

Val bq::keepBelow(Val index, int64_t limit) {
  Emitter &b = index.getEmitter();
  Val isInRange = isBelow(index, b.index(limit));
  return select(isInRange, index, b.index(0));
}
