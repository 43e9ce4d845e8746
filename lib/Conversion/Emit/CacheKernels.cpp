//===- CacheKernels.cpp - What computes on KV caches ----------------------===//

#include "Emit/CacheKernels.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::bq;

Span Span::load(Value spans, Val row) {
  Emitter &b = row.getEmitter();
  auto field = [&](int64_t column) {
    return b.emit<memref::LoadOp>(spans, ValueRange{row, b.index(column)});
  };
  return {field(0), field(1), field(2), field(3)};
}

Val CacheAccess::locate(Val sequence, Val head, Val panel) const {
  Emitter &b = panel.getEmitter();
  Val first = head * b.wrap(headPanels);
  if (int64_t pagePanels = type.getPage() / CacheType::kPanelTokens) {
    Val page =
        b.emit<memref::LoadOp>(pages, ValueRange{sequence, panel / pagePanels});
    return first + page.to(b.getIndexType()) * pagePanels + panel % pagePanels;
  }
  Val owned = b.wrap(sequencePanels);
  return first + sequence * owned + (type.getWindow() ? panel % owned : panel);
}

SmallVector<Value *> CacheTransfer::getOperands() {
  SmallVector<Value *> operands = cache.getOperands();
  operands.append(
      {&keys.elements, &keys.scales, &values.elements, &values.scales, &count});
  return operands;
}

SmallVector<Value *> Attention::getOperands() {
  SmallVector<Value *> operands = cache.getOperands();
  operands.append({&query, &scales, &valueScales, &slopes, &sinks, &mask, &bias,
                   &output, &logSumExp});
  return operands;
}

Val bq::getGreatestOfSpans(Value spans, Val count,
                           function_ref<Val(const Span &)> measure) {
  Emitter &b = count.getEmitter();
  return b.loop(b.index(0), count, 1, b.index(0),
                [&](Val row, Emitter::Carried soFar) -> Emitter::Carried {
                  return {max(soFar[0], measure(Span::load(spans, row)))};
                })[0];
}

SmallVector<Val> bq::locateLogit(Value buffer, ArrayRef<Val> place) {
  SmallVector<Val> indices(place);
  for (int64_t dim : llvm::seq(3))
    if (cast<ShapedType>(buffer.getType()).getDimSize(dim) == 1)
      indices[dim] = place[dim].getEmitter().index(0);
  return indices;
}

Val bq::getTokenScale(StorageAttr storage, Val greatestMagnitude) {
  Val greatest = greatestMagnitude.as(greatestMagnitude.getEmitter().f32);
  return max(greatest.like(FLT_MIN),
             greatest / greatest.like(storage.getScaledLimit()));
}
