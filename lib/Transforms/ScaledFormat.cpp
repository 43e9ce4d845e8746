//===- ScaledFormat.cpp - The format of a scaled tensor -------------------===//

#include "ScaledFormat.h"

#include "bq/Analysis/PackedLayout.h"
#include "mlir/IR/Matchers.h"

#include <numeric>

using namespace mlir;
using namespace mlir::bq;

FormatAttr bq::getCodeFormat(Value weights) {
  while (isa_and_present<ScaleOp, ConcatOp, SliceOp, StackOp, TakeOp>(
      weights.getDefiningOp()))
    weights = weights.getDefiningOp()->getOperand(0);
  return cast<QuantizedType>(weights.getType()).getFormat();
}

static std::optional<float> getLiteral(ScaleOp op) {
  APFloat value(0.0F);
  if (!matchPattern(op.getFactors(), m_ConstantFloat(&value)) ||
      !value.isFinite())
    return std::nullopt;
  return value.convertToFloat();
}

static ExprAttr apply(ExprKind kind, ExprAttr lhs, int64_t rhs) {
  return ExprAttr::getOperator(
      kind, {lhs, ExprAttr::getInteger(lhs.getContext(), rhs)});
}

static ExprAttr readFactor(Type type, ExprAttr offset) {
  int64_t width = type.getIntOrFloatBitWidth();
  ExprAttr bits = ExprAttr::getField(/*isSigned=*/width == 32, width, offset);
  if (!isa<Float8E8M0FNUType>(type))
    return ExprAttr::getFromBits(type, bits);

  // An exponent of 0 gives the subnormal 2^-127, and one of 255 a NaN. In both,
  // the top bit of the fraction is set.
  ExprAttr isExtreme =
      apply(ExprKind::Lt,
            apply(ExprKind::And, apply(ExprKind::Add, bits, 1), 255), 2);
  return ExprAttr::getFromBits(
      Float32Type::get(type.getContext()),
      ExprAttr::getOperator(ExprKind::Or,
                            {apply(ExprKind::Shl, bits, 23),
                             apply(ExprKind::Shl, isExtreme, 22)}));
}

static ExprKind getOperator(ScaleKind kind) {
  switch (kind) {
  case ScaleKind::Times:
    return ExprKind::Mul;
  case ScaleKind::Over:
    return ExprKind::Div;
  case ScaleKind::Minus:
    return ExprKind::Sub;
  }
  llvm_unreachable("every kind is handled");
}

/// Returns `length`, lengthened to a multiple of `other` if a block allows it.
static int64_t extend(int64_t length, int64_t other) {
  int64_t multiple = std::lcm(length, other);
  return multiple <= FormatAttr::kMaxElements ? multiple : length;
}

FailureOr<ScaledFormat> ScaledFormat::get(ScaleOp last) {
  SmallVector<ScaleOp> chain{last};
  while (auto inner = chain.back().getInput().getDefiningOp<ScaleOp>())
    chain.push_back(inner);
  std::reverse(chain.begin(), chain.end());

  ScaledFormat result;
  result.codes = chain.front().getInput();
  QuantizedType codes = result.codes.getType();
  FormatAttr inner = codes.getFormat();

  // A block is as long as the groups, unless that would need more padding. A
  // factor of a whole row is repeated in each, so it asks for long ones.
  constexpr int64_t kLongBlock = 128;
  int64_t elements = extend(inner.getElements(), kStepColumns);
  auto columns = int64_t(llvm::alignTo(codes.getColumns(), elements));
  for (ScaleOp op : chain) {
    if (getLiteral(op))
      continue;
    auto [height, width] = op.getBlockShape();
    bool spansRow = width == codes.getColumns();
    width = spansRow ? columns : op.getGroups() ? 1 : width;
    result.grids.push_back({op, height, width});
    elements = extend(elements, spansRow ? kLongBlock : width);
  }
  elements = std::gcd(elements, columns);

  MLIRContext *context = last.getContext();
  ExprAttr value = getRepeatedValue(inner, elements);
  int64_t bytes = elements / inner.getElements() * inner.getBytes();
  const Grid *grid = result.grids.begin();
  for (ScaleOp op : chain) {
    ExprAttr factor;
    if (std::optional<float> literal = getLiteral(op)) {
      factor = ExprAttr::getFloat(context, *literal);
    } else {
      Type type = op.getFactors().getType().getElementType();
      int64_t bits = type.getIntOrFloatBitWidth();
      int64_t group = std::gcd(elements, (grid++)->width);
      ExprAttr entry =
          apply(ExprKind::FloorDiv, ExprAttr::getIndex(context), group);
      factor =
          readFactor(type, apply(ExprKind::Add,
                                 apply(ExprKind::Mul, entry, bits), bytes * 8));
      bytes += elements / group * bits / 8;
    }
    value = ExprAttr::getOperator(getOperator(op.getKind()), {value, factor});
  }

  auto emitError = [&] { return last.emitOpError("cannot be stored: "); };
  auto format = FormatAttr::getChecked(emitError, context, elements, bytes,
                                       value, ArrayRef<ExprAttr>());
  if (format)
    result.type =
        QuantizedType::getChecked(emitError, context, codes.getRows(), columns,
                                  format, /*packed=*/false, codes.getExperts());
  if (!result.type)
    return failure();
  return result;
}
