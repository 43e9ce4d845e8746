//===- Threads.cpp - What the threads of a kernel do ----------------------===//

#include "BQToGPU/Threads.h"

#include "Emit/Numbers.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;
using namespace mlir::bq;

/// SPIR-V has no longer vectors.
static constexpr int64_t kMaxLength = 4;

static llvm::Align getNaturalAlignment(VectorType type) {
  return llvm::Align(type.getNumElements() * type.getElementTypeBitWidth() / 8);
}

static Val loadVector(Value buffer, ArrayRef<Val> indices, int64_t length) {
  if (length == 1)
    return loadAt(buffer, indices);
  auto type = VectorType::get(
      length, cast<MemRefType>(buffer.getType()).getElementType());
  return indices.front().getEmitter().emit<vector::LoadOp>(
      type, buffer, llvm::to_vector_of<Value>(indices), /*nontemporal=*/false,
      getNaturalAlignment(type));
}

static void storeVector(Val value, Value buffer, ArrayRef<Val> indices) {
  auto type = dyn_cast<VectorType>(value.getType());
  if (!type)
    return storeAt(value, buffer, indices);
  vector::StoreOp::create(value.getEmitter(), value, buffer,
                          llvm::to_vector_of<Value>(indices),
                          /*nontemporal=*/false, getNaturalAlignment(type));
}

static Registers split(Val value) {
  auto type = dyn_cast<VectorType>(value.getType());
  if (!type)
    return {value};
  return llvm::map_to_vector(llvm::seq(type.getNumElements()), [&](int64_t i) {
    return value.getEmitter().emit<vector::ExtractOp>(Value(value), i);
  });
}

static Val join(ArrayRef<Val> values) {
  if (values.size() == 1)
    return values.front();
  return values.front().getEmitter().emit<vector::FromElementsOp>(
      VectorType::get(std::ssize(values), values.front().getType()),
      llvm::to_vector_of<Value>(values));
}

//===----------------------------------------------------------------------===//
// Bytes
//===----------------------------------------------------------------------===//

static Value view(Bytes place, Type element, int64_t count) {
  Attribute space = cast<MemRefType>(place.buffer.getType()).getMemorySpace();
  return memref::ViewOp::create(
      place.offset.getEmitter(),
      MemRefType::get(count, element, AffineMap(), space), place.buffer,
      place.offset, ValueRange());
}

Registers Bytes::load(Type element, int64_t count) const {
  Value typed = view(*this, element, count);
  int64_t length = std::gcd(count, kMaxLength);
  Registers values;
  for (int64_t first = 0; first < count; first += length)
    values.append(
        split(loadVector(typed, offset.getEmitter().index(first), length)));
  return values;
}

void Bytes::store(ArrayRef<Val> values) const {
  int64_t count = std::ssize(values), length = std::gcd(count, kMaxLength);
  Value typed = view(*this, values.front().getType(), count);
  for (int64_t first = 0; first < count; first += length)
    storeVector(join(values.slice(first, length)), typed,
                offset.getEmitter().index(first));
}

Registers Bytes::loadWords(int64_t size) const {
  Emitter &b = offset.getEmitter();
  int64_t unit = std::gcd(size, 4);
  Registers words(llvm::divideCeil(size, 4), b.constant(b.i32, 0));
  Registers units = load(b.getIntegerType(unit * 8), size / unit);
  for (int64_t byte = 0; byte < size; byte += unit)
    words[byte / 4] = words[byte / 4] | units[byte / unit].to(b.i32)
                                            << byte % 4 * 8;
  return words;
}

void Bytes::storeWords(ArrayRef<Val> words, int64_t size) const {
  int64_t unit = std::gcd(size, 4);
  Type type = offset.getEmitter().getIntegerType(unit * 8);
  Registers units;
  for (int64_t byte = 0; byte < size; byte += unit)
    units.push_back((words[byte / 4] >> byte % 4 * 8).to(type));
  store(units);
}

Val Bytes::getAddress() const {
  return offset.getEmitter().emit<memref::ExtractAlignedPointerAsIndexOp>(
             buffer) +
         offset;
}

//===----------------------------------------------------------------------===//
// Rows of floats
//===----------------------------------------------------------------------===//

static int64_t getRowSize(Value buffer) {
  return cast<MemRefType>(buffer.getType()).getShape().back();
}

static int64_t getVectorLength(Value buffer, int64_t count) {
  return std::gcd(std::gcd(getRowSize(buffer), count), kMaxLength);
}

Registers FloatRow::load(Val column, int64_t count) const {
  int64_t size = getRowSize(buffer), length = getVectorLength(buffer, count);
  Registers values;
  for (int64_t first = 0; first < count; first += length) {
    Val start = column + first;
    Registers place(indices.begin(), indices.end());
    place.push_back(reach > size ? min(start, size - length) : start);
    for (Val x : split(widenToF32(loadVector(buffer, place, length))))
      values.push_back(reach > size ? select(start < size, x, x.like(0)) : x);
  }
  return values;
}

void FloatRow::store(Val column, ArrayRef<Val> values) const {
  int64_t size = getRowSize(buffer), count = std::ssize(values);
  int64_t length = getVectorLength(buffer, count);
  Type element = cast<MemRefType>(buffer.getType()).getElementType();
  for (int64_t first = 0; first < count; first += length) {
    Registers place(indices.begin(), indices.end());
    place.push_back(column + first);
    auto write = [&] {
      storeVector(narrowFromF32(join(values.slice(first, length)), element),
                  buffer, place);
    };
    if (reach > size)
      column.getEmitter().when(place.back() < size, write);
    else
      write();
  }
}

//===----------------------------------------------------------------------===//
// Small steps
//===----------------------------------------------------------------------===//

void bq::emitBarrier(Emitter &b) { gpu::BarrierOp::create(b); }

Val bq::multiplyAdd(Val lhs, Val rhs, Val addend) {
  return lhs.getEmitter().emit<math::FmaOp>(Value(lhs), Value(rhs),
                                            Value(addend));
}

Val bq::maxNumber(Val lhs, Val rhs) {
  return lhs.getEmitter().emit<arith::MaxNumFOp>(Value(lhs), Value(rhs));
}
