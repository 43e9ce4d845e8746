//===- Emitter.h - Emission that reads like arithmetic ----------*- C++ -*-===//

#ifndef BQ_CONVERSION_EMITTER_H
#define BQ_CONVERSION_EMITTER_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

namespace mlir::bq {

class Emitter;

/// A value whose operators emit `arith` ops. A scalar that meets a vector is
/// broadcast. On integers, `/`, `%` and `>>` are unsigned.
class Val {
public:
  Val() = default;
  Val(Emitter &emitter, Value value) : emitter(&emitter), value(value) {}

  operator Value() const { return value; }
  explicit operator bool() const { return bool(value); }
  Emitter &getEmitter() const { return *emitter; }
  Type getType() const { return value.getType(); }

  /// This value's shape with another element type.
  Type getTypeWith(Type element) const;
  /// A constant of this value's type.
  Val like(double constant) const;

  /// Reinterprets the bits as `element`s, changing a vector's length to suit.
  Val as(Type element) const;
  /// Converts each element. Integers widen with zeros, but are signed to and
  /// from floats.
  Val to(Type element) const;
  Val broadcast(int64_t lanes) const;

private:
  Emitter *emitter = nullptr;
  Value value;
};

Val operator+(Val lhs, Val rhs);
Val operator-(Val lhs, Val rhs);
Val operator*(Val lhs, Val rhs);
Val operator/(Val lhs, Val rhs);
Val operator%(Val lhs, Val rhs);
Val operator&(Val lhs, Val rhs);
Val operator|(Val lhs, Val rhs);
Val operator^(Val lhs, Val rhs);
Val operator<<(Val lhs, Val rhs);
Val operator>>(Val lhs, Val rhs);
/// Signed on integers, and false for NaN.
Val operator<(Val lhs, Val rhs);
Val isEqual(Val lhs, Val rhs);
Val select(Val condition, Val whenTrue, Val whenFalse);
/// Signed on integers. On floats, these give `rhs` if either is NaN.
Val min(Val lhs, Val rhs);
Val max(Val lhs, Val rhs);

inline Val operator+(Val lhs, int64_t rhs) {
  return lhs + lhs.like(double(rhs));
}
inline Val operator-(Val lhs, int64_t rhs) {
  return lhs - lhs.like(double(rhs));
}
inline Val operator*(Val lhs, int64_t rhs) {
  return lhs * lhs.like(double(rhs));
}
inline Val operator/(Val lhs, int64_t rhs) {
  return lhs / lhs.like(double(rhs));
}
inline Val operator%(Val lhs, int64_t rhs) {
  return lhs % lhs.like(double(rhs));
}
inline Val operator&(Val lhs, int64_t rhs) {
  return lhs & lhs.like(double(rhs));
}
inline Val operator<<(Val lhs, int64_t rhs) {
  return lhs << lhs.like(double(rhs));
}
inline Val operator>>(Val lhs, int64_t rhs) {
  return lhs >> lhs.like(double(rhs));
}
inline Val operator<(Val lhs, int64_t rhs) {
  return lhs < lhs.like(double(rhs));
}
inline Val min(Val lhs, int64_t rhs) { return min(lhs, lhs.like(double(rhs))); }
inline Val divideCeil(Val lhs, Val rhs) { return (lhs + rhs - 1) / rhs; }

/// Broadcasts the scalars among `values` if any of them is a vector.
void unifyShapes(MutableArrayRef<Val> values);

/// Builds at the end of one block. Constants are shared, at the block's start.
class Emitter : public ImplicitLocOpBuilder {
public:
  using Carried = SmallVector<Val>;

  Emitter(Location location, Block *block);
  /// Builds before an op instead, with its location.
  explicit Emitter(Operation *before);

  template <typename Op, typename... Args>
  Val emit(Args &&...args) {
    return wrap(createOrFold<Op>(std::forward<Args>(args)...));
  }
  Val wrap(Value value) { return {*this, value}; }

  Val constant(TypedAttr attr);
  /// A scalar or a splat.
  Val constant(Type type, double value);
  Val index(int64_t value) { return constant(getIndexAttr(value)); }
  Val bytes(ArrayRef<uint8_t> values);

  /// Reads an i32 or f32 table at scalar or vector i32 indices.
  Val lookup(DenseElementsAttr table, Val flatIndex);

  Carried loop(Val begin, Val end, int64_t step, ArrayRef<Val> initial,
               function_ref<Carried(Val, Carried)> body);
  void loop(Val begin, Val end, int64_t step, function_ref<void(Val)> body);
  void repeat(Val count, function_ref<void(Val)> body) {
    loop(index(0), count, 1, body);
  }
  void when(Val condition, function_ref<void()> body,
            function_ref<void()> otherwise = nullptr);
  Carried choose(Val condition, function_ref<Carried()> whenTrue,
                 function_ref<Carried()> whenFalse);

  const Type i8, i16, i32, f32;

private:
  Carried wrapAll(ValueRange values);

  Block *constantBlock;
  DenseMap<Attribute, Value> constants;
};

} // namespace mlir::bq

#endif // BQ_CONVERSION_EMITTER_H
