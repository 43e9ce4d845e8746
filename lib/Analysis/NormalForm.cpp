//===- NormalForm.cpp - Values as scales times codes ----------------------===//

#include "bq/Analysis/NormalForm.h"

using namespace mlir;
using namespace mlir::bq;

namespace {

/// A null scale or code is 1.
struct Term {
  ExprAttr scale;
  ExprAttr code;
};
using Terms = SmallVector<Term, 2>;

/// Distributes products over sums, until what varies within a group is left as
/// codes.
class Expander {
public:
  /// With `keepConstants`, `q - 8` is one code rather than a code and an
  /// offset.
  Expander(const FormatFacts &facts, int64_t groupSize, bool keepConstants)
      : facts(facts), groupSize(groupSize), keepConstants(keepConstants) {}

  Terms expand(ExprAttr expr);

private:
  std::optional<Terms> distribute(ExprAttr expr);
  std::optional<Terms> add(Terms lhs, const Terms &rhs) const;
  bool isScale(ExprAttr expr) const {
    return facts.getGroupSize(expr) >= groupSize;
  }

  const FormatFacts &facts;
  int64_t groupSize;
  bool keepConstants;
  DenseMap<ExprAttr, Terms> expansions;
};

} // namespace

static ExprAttr multiply(ExprAttr lhs, ExprAttr rhs) {
  if (!lhs || !rhs)
    return lhs ? lhs : rhs;
  // A product of integers that the declaration never forms might overflow.
  return ExprAttr::getOperator(ExprKind::Mul, {lhs.toFloat(), rhs.toFloat()});
}

static Terms scaleBy(Terms terms, ExprAttr factor) {
  for (Term &term : terms)
    term.scale = multiply(term.scale, factor);
  return terms;
}

Terms Expander::expand(ExprAttr expr) {
  if (isScale(expr))
    return {{expr.toFloat(), nullptr}};
  if (!expansions.contains(expr)) {
    Terms terms = distribute(expr).value_or(Terms{{nullptr, expr}});
    expansions[expr] = std::move(terms);
  }
  return expansions[expr];
}

std::optional<Terms> Expander::add(Terms lhs, const Terms &rhs) const {
  constexpr size_t kMaxTerms = 8;
  lhs.append(rhs);
  bool constantScales = llvm::none_of(lhs, [&](Term term) {
    return term.scale && facts.readsBits(term.scale);
  });
  if (lhs.size() > kMaxTerms || (keepConstants && constantScales))
    return std::nullopt;
  return lhs;
}

std::optional<Terms> Expander::distribute(ExprAttr expr) {
  auto operand = [&](unsigned index) { return expand(expr.getOperand(index)); };
  auto constant = [&](float value) {
    return ExprAttr::getFloat(expr.getContext(), value);
  };
  switch (expr.getKind()) {
  case ExprKind::ToFloat:
    return operand(0);
  case ExprKind::Neg:
    return scaleBy(operand(0), constant(-1));
  case ExprKind::Add:
    return add(operand(0), operand(1));
  case ExprKind::Sub:
    return add(operand(0), scaleBy(operand(1), constant(-1)));
  case ExprKind::Div:
    if (!isScale(expr.getOperand(1)))
      return std::nullopt;
    return scaleBy(operand(0),
                   ExprAttr::getOperator(ExprKind::Div,
                                         {constant(1), expr.getOperand(1)}));
  case ExprKind::Mul: {
    Terms lhs = operand(0), rhs = operand(1);
    if (lhs.size() > 1)
      std::swap(lhs, rhs);
    if (lhs.size() > 1 || (lhs[0].code && rhs.size() > 1))
      return std::nullopt;
    for (Term &term : rhs)
      term = {multiply(lhs[0].scale, term.scale),
              multiply(lhs[0].code, term.code)};
    return rhs;
  }
  case ExprKind::Select: {
    // select(c, x, -x) is x times a sign.
    ExprAttr first = expr.getOperand(1), second = expr.getOperand(2);
    auto negates = [](ExprAttr lhs, ExprAttr rhs) {
      return lhs.getKind() == ExprKind::Neg && lhs.getOperand(0) == rhs;
    };
    if (!negates(first, second) && !negates(second, first))
      return std::nullopt;
    ExprAttr sign = ExprAttr::getOperator(
        ExprKind::Select, {expr.getOperand(0), constant(1), constant(-1)});
    return expand(multiply(first, sign));
  }
  default:
    return std::nullopt;
  }
}

/// Finds the least power of two that makes every value a whole number.
static std::optional<double> findIntegerFactor(ArrayRef<double> values) {
  for (int exponent = 0; exponent <= 24; ++exponent) {
    double factor = std::ldexp(1.0, exponent);
    if (llvm::all_of(values, [&](double value) {
          return std::abs(value * factor) < 1 << 15 &&
                 value * factor == std::trunc(value * factor);
        }))
      return factor;
  }
  return std::nullopt;
}

/// Drops a table that only doubles its index zero or more times.
static void avoidLookup(IntegerForm &form) {
  uint8_t factor = form.bytes[1];
  if (!llvm::has_single_bit(factor) ||
      !llvm::all_of(llvm::enumerate(form.bytes), [&](auto entry) {
        return entry.value() == entry.index() * factor;
      }))
    return;
  form.bytes.clear();
  for (CodeInput &input : form.inputs)
    input.position += llvm::countr_zero(factor);
}

/// Fills in how `form` gets its byte.
static llvm::Error describeByte(IntegerForm &form, const FormatFacts &facts) {
  IntRange range;
  if (std::optional<CodeTable> table = CodeTable::get(form.code, facts)) {
    std::optional<double> factor = findIntegerFactor(table->values);
    if (!factor)
      return llvm::createStringError("its codes are not small integers");
    range = {int64_t(*llvm::min_element(table->values) * *factor),
             int64_t(*llvm::max_element(table->values) * *factor)};
    if (*factor != 1)
      form.scale =
          multiply(form.scale, ExprAttr::getFloat(form.code.getContext(),
                                                  float(1 / *factor)));
    form.inputs = table->inputs;
    for (double value : table->values)
      form.bytes.push_back(int64_t(value * *factor) - range.min);
    avoidLookup(form);
  } else if (form.code.getFloating()) {
    return llvm::createStringError("its codes are floats");
  } else {
    range = facts.getRange(form.code);
  }
  // The bound on the bias keeps a step's dot product exact in f32.
  if (range.getWidth() > 8 || !range.isWithin(-4096, 4096))
    return llvm::createStringError("its codes span " + Twine(range.min) +
                                   " to " + Twine(range.max) +
                                   ", which a byte cannot hold");
  form.bias = -range.min;
  form.maxByte = range.max - range.min;
  return llvm::Error::success();
}

static llvm::Expected<IntegerForm> getIntegerForm(ArrayRef<Term> terms,
                                                  const FormatFacts &facts) {
  if (llvm::count_if(terms, [](Term term) { return bool(term.code); }) != 1)
    return llvm::createStringError(
        "its value is not one scaled code plus an offset");
  IntegerForm form;
  form.groupSize = kStepColumns;
  for (auto [scale, code] : terms) {
    if (scale)
      form.groupSize = std::min(form.groupSize, facts.getGroupSize(scale));
    if (code) {
      form.code = code;
      form.scale = scale ? scale : ExprAttr::getFloat(code.getContext(), 1);
    } else {
      form.offset = form.offset ? ExprAttr::getOperator(ExprKind::Add,
                                                        {form.offset, scale})
                                : scale;
    }
  }
  if (llvm::Error error = describeByte(form, facts))
    return error;
  return form;
}

llvm::Expected<IntegerForm> IntegerForm::get(const PackedLayout &layout) {
  FormatFacts facts(kStepColumns);
  // Offsets and small groups cost multiplies, so try without them first.
  std::string firstReason;
  for (int64_t groupSize : {16, 8, 4}) {
    for (bool keepConstants : {true, false}) {
      llvm::Expected<IntegerForm> form = getIntegerForm(
          Expander(facts, groupSize, keepConstants).expand(layout.getValue()),
          facts);
      if (form)
        return form;
      std::string reason = llvm::toString(form.takeError());
      if (firstReason.empty())
        firstReason = reason;
    }
  }
  return llvm::createStringError(firstReason);
}

void IntegerForm::foldSubScale() {
  if (groupSize == kStepColumns || bias != 0 ||
      scale.getKind() != ExprKind::Mul)
    return;
  FormatFacts facts(kStepColumns);
  for (unsigned side : {0, 1}) {
    ExprAttr factor = scale.getOperand(side), rest = scale.getOperand(1 - side);
    if (factor.getKind() != ExprKind::ToFloat ||
        facts.getGroupSize(rest) < kStepColumns)
      continue;
    IntRange range = facts.getRange(factor.getOperand(0));
    if (range.min < 0 || range.max * maxByte > UINT8_MAX)
      continue;
    subScale = factor.getOperand(0);
    scale = rest;
    maxByte *= range.max;
    return;
  }
}

static bool isExactInBF16(ExprAttr code, const FormatFacts &facts) {
  if (code.getKind() == ExprKind::FromBits && code.getBitsType().isBF16())
    return true;
  std::optional<CodeTable> table = CodeTable::get(code, facts);
  return table && llvm::all_of(table->values, [](double value) {
           return std::isnan(value) ||
                  (llvm::bit_cast<uint32_t>(float(value)) & 0xFFFF) == 0;
         });
}

FloatForm FloatForm::get(const PackedLayout &layout, bool inBF16) {
  FormatFacts facts(kStepColumns);
  Terms terms = Expander(facts, kStepColumns, /*keepConstants=*/true)
                    .expand(layout.getValue());
  if (terms.size() != 1 || !terms[0].code ||
      (inBF16 && !isExactInBF16(terms[0].code, facts)))
    return {nullptr, layout.getValue()};
  return {terms[0].scale, terms[0].code.toFloat()};
}

bool bq::hasBF16Codes(const PackedLayout &layout) {
  return isExactInBF16(FloatForm::get(layout, /*inBF16=*/true).code,
                       FormatFacts(kStepColumns));
}

Precision bq::getCodePrecision(const PackedLayout &layout) {
  if (!llvm::errorToBool(IntegerForm::get(layout).takeError()))
    return Precision::Int8;
  FormatFacts facts(kStepColumns);
  Terms terms = Expander(facts, /*groupSize=*/4, /*keepConstants=*/true)
                    .expand(layout.getValue());
  bool exact = llvm::all_of(terms, [&](Term term) {
    return !term.code || isExactInBF16(term.code, facts);
  });
  return exact ? Precision::BF16 : Precision::F32;
}
