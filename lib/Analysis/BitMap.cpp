//===- BitMap.cpp - Where a value's bits come from ------------------------===//

#include "bq/Analysis/BitMap.h"

using namespace mlir;
using namespace mlir::bq;

static BitMap makeMap(function_ref<int64_t(int64_t)> getSource) {
  BitMap map;
  llvm::transform(llvm::seq<int64_t>(32), map.sources.begin(), getSource);
  return map;
}

static std::optional<BitMap> merge(const BitMap &lhs, const BitMap &rhs) {
  for (auto [left, right] : llvm::zip(lhs.sources, rhs.sources))
    if (left != BitMap::kZero && right != BitMap::kZero)
      return std::nullopt;
  return makeMap([&](int64_t bit) {
    return std::max(lhs.sources[bit], rhs.sources[bit]);
  });
}

/// Moves the bits of `map` up by `distance`, and keeps those in `mask`.
static BitMap move(const BitMap &map, int64_t distance, int64_t mask = -1) {
  return makeMap([&](int64_t bit) {
    bool kept = bit - distance >= 0 && bit - distance < 32 && (mask >> bit & 1);
    return kept ? map.sources[bit - distance] : BitMap::kZero;
  });
}

namespace {
struct Tracer {
  std::optional<int64_t> getConstant(ExprAttr expr) const {
    IntRange range = facts.getRange(expr, element);
    return range.isConstant() ? std::optional(range.min) : std::nullopt;
  }
  BitMap traceField(ExprAttr field) const {
    int64_t offset = facts.getRange(field.getOperand(0), element).min;
    return makeMap([&](int64_t bit) {
      return bit < field.getImmediate() ? offset + bit : BitMap::kZero;
    });
  }
  /// Follows only expressions that are never negative.
  std::optional<BitMap> trace(ExprAttr expr, int depth = 0) const;

  const FormatFacts &facts;
  int64_t element;
};
} // namespace

std::optional<BitMap> Tracer::trace(ExprAttr expr, int depth) const {
  // Shared operands are traced again, so bound the work.
  constexpr int kMaxDepth = 10;
  if (expr.getKind() == ExprKind::UnsignedField)
    return traceField(expr);
  if (expr.getFloating() || expr.getOperands().size() < 2 || depth > kMaxDepth)
    return std::nullopt;
  if (expr.getKind() == ExprKind::Select) {
    std::optional<int64_t> condition = getConstant(expr.getOperand(0));
    return condition ? trace(expr.getOperand(*condition ? 1 : 2), depth + 1)
                     : std::nullopt;
  }

  std::optional<BitMap> lhs = trace(expr.getOperand(0), depth + 1);
  if (!lhs)
    return std::nullopt;
  if (expr.getKind() == ExprKind::Or || expr.getKind() == ExprKind::Add) {
    std::optional<BitMap> rhs = trace(expr.getOperand(1), depth + 1);
    return rhs ? merge(*lhs, *rhs) : std::nullopt;
  }
  std::optional<int64_t> constant = getConstant(expr.getOperand(1));
  if (constant && expr.getKind() == ExprKind::Shl)
    return move(*lhs, *constant);
  if (constant && expr.getKind() == ExprKind::Shr)
    return move(*lhs, -*constant);
  if (constant && expr.getKind() == ExprKind::And)
    return move(*lhs, 0, *constant);
  return std::nullopt;
}

std::optional<BitMap> BitMap::get(const Slot &slot, int64_t element,
                                  const FormatFacts &facts) {
  Tracer tracer{facts, element};
  ExprAttr expr = slot.source;
  if (expr.getKind() == ExprKind::FromBits && expr.getBitsType().isF32())
    expr = expr.getOperand(0);

  if (expr.getKind() == ExprKind::SignedField) {
    // Subtracting the least value flips the sign bit.
    BitMap map = tracer.traceField(expr);
    map.inverted = uint32_t(-slot.bias);
    return map;
  }
  if (slot.bias == 0)
    return tracer.trace(expr);
  // The bias of `q - 8` undoes the subtraction.
  if (expr.getKind() == ExprKind::Sub &&
      tracer.getConstant(expr.getOperand(1)) == -slot.bias)
    return tracer.trace(expr.getOperand(0));
  return std::nullopt;
}
