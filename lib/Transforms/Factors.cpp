//===- Factors.cpp - The scales of attention ------------------------------===//

#include "Factors.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::bq;

/// Returns a source of `element` that can be made into a scale.
static std::optional<Element> findScale(const Element &element,
                                        const Axes &heads) {
  Element origin = element.getOrigin();
  if (origin.getConstant() ||
      (isa<FloatType>(origin.value.getType()) &&
       !isa<linalg::LinalgOp>(origin.value.getParentBlock()->getParentOp())))
    return origin;
  return element.findTensor([&](const Element &source) {
    return source.getAxes().empty() || source.getAxes() == heads;
  });
}

std::optional<Factor> Factor::peel(Element &element, const Axes &heads) {
  bool divides = element.isResultOf<arith::DivFOp>();
  if ((!divides && !element.isResultOf<arith::MulFOp>()) ||
      !isa<Float32Type, Float16Type, BFloat16Type>(
          getElementTypeOrSelf(element.value)))
    return std::nullopt;
  for (unsigned index : {1, 0}) {
    std::optional<Element> source = findScale(element.getOperand(index), heads);
    if (!source || (divides && index == 0))
      continue;
    element = element.getOperand(1 - index);
    return Factor{*source, divides, heads};
  }
  return std::nullopt;
}

Value Factor::create(ImplicitLocOpBuilder &b) const {
  if (std::optional<double> constant = source.getConstant())
    return createScale(b, divides ? 1 / *constant : *constant);
  Value scale = source.value;
  if (!source.getAxes().empty())
    scale = source.arrange(b, heads);
  else if (isa<TensorType>(scale.getType()))
    scale = tensor::ExtractOp::create(b, source.arrange(b, {}), ValueRange());
  if (!divides && getElementTypeOrSelf(scale).isF32())
    return scale;
  return mapElements(
      b, scale, b.getF32Type(), [&](ImplicitLocOpBuilder &b, ValueRange in) {
        Value wide = convertScalarToDtype(b, b.getLoc(), in[0], b.getF32Type(),
                                          /*isUnsignedCast=*/false);
        return divides ? arith::DivFOp::create(b, createScale(b, 1), wide)
                       : wide;
      });
}

Value bq::createScale(ImplicitLocOpBuilder &b, double scale) {
  return arith::ConstantOp::create(b, b.getF32FloatAttr(float(scale)));
}

Value bq::multiplyScales(ImplicitLocOpBuilder &b, Value lhs, Value rhs) {
  if (!lhs || !rhs)
    return lhs ? lhs : rhs;
  if (!isa<TensorType>(lhs.getType()))
    std::swap(lhs, rhs);
  return mapElements(b, {lhs, rhs}, b.getF32Type(),
                     [](ImplicitLocOpBuilder &b, ValueRange in) {
                       return b.createOrFold<arith::MulFOp>(in[0], in[1]);
                     });
}

Value bq::getSoftmaxScale(ImplicitLocOpBuilder &b, AttentionOp op) {
  if (op.getScale())
    return op.getScale();
  return createScale(b,
                     1 / std::sqrt(op.getQuery().getType().getShape().back()));
}
