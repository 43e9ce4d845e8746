//===- CausalMask.cpp - Recognizes a causal mask --------------------------===//

#include "CausalMask.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace mlir::bq;

namespace {

/// The integer `query * i + key * j + constant`.
struct Linear {
  bool operator==(const Linear &) const = default;
  Linear operator+(Linear other) const {
    return {query + other.query, key + other.key, constant + other.constant};
  }
  Linear operator-() const { return {-query, -key, -constant}; }

  int64_t query = 0, key = 0, constant = 0;
};

using MaybeLinear = std::optional<Linear>;

struct MaskReader {
  MaybeLinear readInteger(const Element &element, unsigned depth = 0) const;
  /// Returns what is at most zero just where `condition` holds.
  MaybeLinear readCondition(const Element &condition) const;

  Axis query, key;
};

} // namespace

/// These limits keep every part of an expression within 32 bits.
constexpr unsigned kMaxDepth = 6;
constexpr int64_t kMaxLeaf = 1 << 24;

MaybeLinear MaskReader::readInteger(const Element &element,
                                    unsigned depth) const {
  Element origin = element.getOrigin();
  Type type = getElementTypeOrSelf(origin.value);
  if (depth > kMaxDepth ||
      !(type.isIndex() || type.isInteger(32) || type.isInteger(64)))
    return std::nullopt;
  if (std::optional<double> constant = origin.getConstant())
    return std::abs(*constant) < kMaxLeaf
               ? MaybeLinear({0, 0, int64_t(*constant)})
               : std::nullopt;
  if (auto index = origin.value.getDefiningOp<linalg::IndexOp>()) {
    if (origin.dims.empty())
      return std::nullopt;
    const Axes &axes = origin.dims[index.getDim()];
    Linear linear{axes == Axes{query}, axes == Axes{key}};
    return linear != Linear() ? MaybeLinear(linear) : std::nullopt;
  }
  if (origin.isResultOf<arith::IndexCastOp, arith::ExtSIOp>())
    return readInteger(origin.getOperand(0), depth + 1);
  if (!origin.isResultOf<arith::AddIOp, arith::SubIOp>())
    return std::nullopt;
  MaybeLinear lhs = readInteger(origin.getOperand(0), depth + 1);
  MaybeLinear rhs = readInteger(origin.getOperand(1), depth + 1);
  if (!lhs || !rhs)
    return std::nullopt;
  return *lhs + (origin.isResultOf<arith::AddIOp>() ? *rhs : -*rhs);
}

/// Turns `x <= 0` into its opposite, `1 - x <= 0`.
static MaybeLinear negate(MaybeLinear x) {
  return x ? MaybeLinear(-*x + Linear{0, 0, 1}) : std::nullopt;
}

MaybeLinear MaskReader::readCondition(const Element &condition) const {
  Element origin = condition.getOrigin();
  if (origin.isResultOf<arith::AndIOp, arith::XOrIOp>() &&
      origin.getOperand(1).getConstant() == 1) {
    MaybeLinear inner = readCondition(origin.getOperand(0));
    return origin.isResultOf<arith::AndIOp>() ? inner : negate(inner);
  }
  if (origin.isResultOf<arith::SelectOp>() &&
      origin.getOperand(1).getConstant() == 1 &&
      origin.getOperand(2).getConstant() == 0)
    return readCondition(origin.getOperand(0));
  auto comparison = origin.value.getDefiningOp<arith::CmpIOp>();
  MaybeLinear lhs =
      comparison ? readInteger(origin.getOperand(0)) : std::nullopt;
  MaybeLinear rhs = lhs ? readInteger(origin.getOperand(1)) : std::nullopt;
  if (!lhs || !rhs)
    return std::nullopt;
  switch (comparison.getPredicate()) {
  case arith::CmpIPredicate::sle:
    return *lhs + -*rhs;
  case arith::CmpIPredicate::sge:
    return *rhs + -*lhs;
  case arith::CmpIPredicate::sgt:
    return negate(*lhs + -*rhs);
  case arith::CmpIPredicate::slt:
    return negate(*rhs + -*lhs);
  default:
    return std::nullopt;
  }
}

bool bq::isCausalMask(const Element &condition, bool visible, Axis query,
                      Axis key) {
  if (ShapedType::isDynamicShape({query.size, key.size}) ||
      std::max(query.size, key.size) >= kMaxLeaf)
    return false;
  MaybeLinear bound = MaskReader{query, key}.readCondition(condition);
  // j <= n - L + i
  return (visible ? bound : negate(bound)) ==
         Linear{-1, 1, query.size - key.size};
}
