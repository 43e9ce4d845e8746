//===- Memory.cpp - Loads and stores in kernels ---------------------------===//

#include "bq/Conversion/Memory.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::bq;

Address Address::allocateOnStack(Emitter &b, int64_t bytes) {
  return {memref::AllocaOp::create(b, MemRefType::get(bytes, b.i8),
                                   b.getI64IntegerAttr(kCacheLine)),
          b.index(0)};
}

static LLVM::InlineAsmOp emitEmptyAssembly(Emitter &b, ValueRange operands,
                                           StringRef constraints) {
  return LLVM::InlineAsmOp::create(
      b, operands.getTypes(), operands, "", constraints,
      /*has_side_effects=*/true, /*is_align_stack=*/false,
      LLVM::tailcallkind::TailCallKind::None, LLVM::AsmDialectAttr(),
      ArrayAttr());
}

void bq::keepMemoryOrder(Emitter &b) { emitEmptyAssembly(b, {}, ""); }

Val bq::keepInOrder(Val vector) {
  Emitter &b = vector.getEmitter();
  return b.wrap(emitEmptyAssembly(b, Value(vector), "=x,0").getResult(0));
}

Value bq::allocateScratch(Type element, Val count) {
  Emitter &b = count.getEmitter();
  return memref::AllocOp::create(b,
                                 MemRefType::get(ShapedType::kDynamic, element),
                                 Value(count), b.getI64IntegerAttr(kCacheLine));
}

Val Address::load(Type element, int64_t length) const {
  Emitter &b = offset.getEmitter();
  auto type =
      VectorType::get(length * element.getIntOrFloatBitWidth() / 8, b.i8);
  return b.wrap(vector::LoadOp::create(b, type, buffer, Value(offset)))
      .as(element);
}

Val Address::loadScalar(Type type) const {
  Emitter &b = offset.getEmitter();
  return b.wrap(vector::ExtractOp::create(b, load(type, 1), 0));
}

void Address::store(Val value) const {
  Emitter &b = offset.getEmitter();
  vector::StoreOp::create(b, value.broadcast(1).as(b.i8), buffer,
                          Value(offset));
}

void Address::prefetch(bool soon) const {
  memref::PrefetchOp::create(offset.getEmitter(), buffer, Value(offset),
                             /*isWrite=*/false, /*localityHint=*/soon ? 3 : 2,
                             /*isDataCache=*/true);
}

/// Returns null if every access of this type is whole.
static Value getMask(Value buffer, Val column, VectorType type) {
  int64_t columns = cast<MemRefType>(buffer.getType()).getShape().back();
  if (columns % type.getNumElements() == 0)
    return nullptr;
  Emitter &b = column.getEmitter();
  return vector::CreateMaskOp::create(b, type.clone(b.getI1Type()),
                                      Value(b.index(columns) - column));
}

Val Matrix::load(Val row, Val column, int64_t length) const {
  Emitter &b = column.getEmitter();
  auto type = VectorType::get(length, getElementType());
  SmallVector<Value> indices(bool(row), row);
  indices.push_back(column);
  if (Value mask = getMask(buffer, column, type))
    return b.emit<vector::MaskedLoadOp>(type, buffer, indices, mask,
                                        b.constant(type, 0));
  return b.emit<vector::LoadOp>(type, buffer, indices);
}

void Matrix::store(Val row, Val column, Val values) const {
  Emitter &b = row.getEmitter();
  if (Value mask = getMask(buffer, column, cast<VectorType>(values.getType())))
    vector::MaskedStoreOp::create(b, buffer, ValueRange{row, column}, mask,
                                  values);
  else
    vector::StoreOp::create(b, values, buffer, ValueRange{row, column});
}

void Matrix::prefetch(Val row, Val column, int64_t length) const {
  int64_t perLine = kCacheLine * 8 / getElementType().getIntOrFloatBitWidth();
  for (int64_t next = 0; next < length; next += perLine)
    memref::PrefetchOp::create(row.getEmitter(), buffer,
                               ValueRange{row, column + next},
                               /*isWrite=*/false, /*localityHint=*/2,
                               /*isDataCache=*/true);
}
