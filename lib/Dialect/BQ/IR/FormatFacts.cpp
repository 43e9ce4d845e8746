//===- FormatFacts.cpp - What holds for each element ----------------------===//

#include "bq/Dialect/BQ/IR/FormatFacts.h"

#include "FormatSyntax.h"
#include "mlir/IR/Diagnostics.h"

#include <map>
#include <numeric>

using namespace mlir;
using namespace mlir::bq;

std::string IntRange::str() const {
  return isConstant() ? std::to_string(min)
                      : (Twine(min) + " to " + Twine(max)).str();
}

int64_t bq::applyIntegerOperator(ExprKind kind, int64_t lhs, int64_t rhs) {
  int64_t divisor = std::max<int64_t>(rhs, 1);
  int64_t shift = std::clamp<int64_t>(rhs, 0, 31);
  switch (kind) {
  case ExprKind::Add:
  case ExprKind::Sum:
    return lhs + rhs;
  case ExprKind::Sub:
    return lhs - rhs;
  case ExprKind::Mul:
    return lhs * rhs;
  case ExprKind::FloorDiv:
    return llvm::divideFloorSigned(lhs, divisor);
  case ExprKind::Mod:
    return llvm::mod(lhs, divisor);
  case ExprKind::Shl:
    return lhs << shift;
  case ExprKind::Shr:
    return lhs >> shift;
  case ExprKind::And:
    return lhs & rhs;
  case ExprKind::Or:
    return lhs | rhs;
  case ExprKind::Xor:
    return lhs ^ rhs;
  case ExprKind::Eq:
    return lhs == rhs;
  case ExprKind::Lt:
    return lhs < rhs;
  case ExprKind::Min:
  case ExprKind::Least:
    return std::min(lhs, rhs);
  case ExprKind::Max:
  case ExprKind::Greatest:
    return std::max(lhs, rhs);
  default:
    llvm_unreachable("not a binary integer operator");
  }
}

static IntRange getBitwiseRange(ExprKind kind, IntRange lhs, IntRange rhs) {
  if (kind == ExprKind::And && (lhs.min >= 0 || rhs.min >= 0))
    return {0, std::min(lhs.min >= 0 ? lhs.max : INT64_MAX,
                        rhs.min >= 0 ? rhs.max : INT64_MAX)};
  IntRange both = lhs.join(rhs);
  int64_t ones = llvm::maskTrailingOnes<uint32_t>(
      llvm::bit_width(uint64_t(std::max(both.max, ~both.min))));
  return {both.min < 0 ? ~ones : 0, ones};
}

static IntRange getOperatorRange(ExprKind kind, IntRange lhs, IntRange rhs) {
  auto at = [&](int64_t left, int64_t right) {
    int64_t value = applyIntegerOperator(kind, left, right);
    return IntRange{value, value};
  };
  if (lhs.isConstant() && rhs.isConstant())
    return at(lhs.min, rhs.min);
  switch (kind) {
  case ExprKind::Mod:
    return {0, lhs.min >= 0 ? std::min(lhs.max, rhs.max - 1) : rhs.max - 1};
  case ExprKind::Eq:
    return {0, 1};
  case ExprKind::And:
  case ExprKind::Or:
  case ExprKind::Xor:
    return getBitwiseRange(kind, lhs, rhs);
  default:
    // The rest are monotonic in each operand.
    return at(lhs.min, rhs.min)
        .join(at(lhs.min, rhs.max))
        .join(at(lhs.max, rhs.min))
        .join(at(lhs.max, rhs.max));
  }
}

static IntRange getTableRange(DenseElementsAttr table) {
  IntRange range{INT32_MAX, INT32_MIN};
  for (int32_t entry : table.getValues<int32_t>())
    range = range.join({entry, entry});
  return range;
}

const FormatFacts::Node &FormatFacts::get(ExprAttr expr) const {
  if (auto known = nodes.find(expr); known != nodes.end())
    return *known->second;
  auto node = std::make_shared<const Node>(analyze(expr));
  return *(nodes[expr] = std::move(node));
}

IntRange FormatFacts::getRange(ExprAttr expr, int64_t element) const {
  // A valid format's integers fit, even where the inferred range does not.
  auto fit = [](int64_t value) {
    return std::clamp<int64_t>(value, INT32_MIN, INT32_MAX);
  };
  IntRange range = get(expr).ranges[element];
  return {fit(range.min), fit(range.max)};
}

IntRange FormatFacts::getRange(ExprAttr expr) const {
  IntRange range = getRange(expr, 0);
  for (int64_t element = 1; element < elements; ++element)
    range = range.join(getRange(expr, element));
  return range;
}

bool FormatFacts::mayOverflow(ExprAttr root) const {
  for (ExprAttr expr : root.getPostOrder())
    for (IntRange range : get(expr).ranges)
      if (!range.isWithin(INT32_MIN, INT32_MAX))
        return true;
  return false;
}

int64_t FormatFacts::getGroupSize(ExprAttr expr) const {
  int64_t size = elements;
  ArrayRef<int32_t> leader = getLeaders(expr);
  for (int64_t element = 1; element < elements; ++element)
    if (leader[element] != leader[element - 1])
      size = std::gcd(size, element);
  return size;
}

IntRange FormatFacts::inferRange(ExprAttr expr, int64_t element) const {
  auto operand = [&](unsigned index) {
    return getRange(expr.getOperand(index), element);
  };
  int64_t immediate = expr.getImmediate();
  switch (expr.getKind()) {
  case ExprKind::Index:
    return {element, element};
  case ExprKind::Integer:
    return {immediate, immediate};
  case ExprKind::UnsignedField:
    return {0, int64_t(llvm::maxUIntN(immediate))};
  case ExprKind::SignedField:
    return {llvm::minIntN(immediate), llvm::maxIntN(immediate)};
  case ExprKind::Lookup: {
    SmallVector<uint64_t> indices;
    for (ExprAttr index : expr.getOperands())
      indices.push_back(getRange(index, element).min);
    int64_t entry = expr.getTable().getValues<int32_t>()[indices];
    return {entry, entry};
  }
  case ExprKind::Select:
    if (operand(0).isConstant())
      return operand(operand(0).min ? 1 : 2);
    return operand(1).join(operand(2));
  case ExprKind::Neg:
    return {-operand(0).max, -operand(0).min};
  case ExprKind::ToBits:
    if (unsigned width = expr.getBitsType().getIntOrFloatBitWidth(); width < 32)
      return {0, int64_t(llvm::maxUIntN(width))};
    return {INT32_MIN, INT32_MAX};
  case ExprKind::Exponent:
    return {-150, 128};
  case ExprKind::Trunc:
  case ExprKind::Round:
  case ExprKind::RoundEven:
    return {operand(1).min, operand(2).max};
  case ExprKind::Nearest:
    return {0, expr.getTable().getNumElements() - 1};
  default:
    if (expr.getOperand(0).getFloating()) // A comparison.
      return {0, 1};
    return getOperatorRange(expr.getKind(), operand(0), operand(1));
  }
}

std::vector<IntRange> FormatFacts::inferReductionRanges(ExprAttr expr) const {
  std::vector<IntRange> ranges(elements);
  ArrayRef<int32_t> leader = getLeaders(expr);
  for (int64_t element = 0; element < elements; ++element) {
    IntRange term = getRange(expr.getOperand(0), element);
    IntRange &total = ranges[leader[element]];
    total = leader[element] == element
                ? term
                : getOperatorRange(expr.getKind(), total, term);
  }
  for (int64_t element = 0; element < elements; ++element)
    ranges[element] = ranges[leader[element]];
  return ranges;
}

/// Two elements with the same result here have the same value.
SmallVector<int64_t, 4> FormatFacts::identifyValue(ExprAttr expr,
                                                   int64_t element) const {
  ArrayRef<ExprAttr> operands = expr.getOperands();
  if (expr.getKind() == ExprKind::Input)
    return {element};
  if (expr.isReduction())
    operands = operands.drop_front();
  else if (!expr.getFloating() && getRange(expr, element).isConstant())
    return {-1, getRange(expr, element).min};

  if (expr.getKind() == ExprKind::Select) {
    IntRange condition = getRange(operands[0], element);
    int64_t taken = condition.min ? 1 : 2;
    if (condition.isConstant())
      return {taken, getLeader(operands[taken], element)};
  }
  return llvm::map_to_vector<4>(
      operands, [&](ExprAttr operand) { return getLeader(operand, element); });
}

ArrayRef<int32_t> FormatFacts::getLeaders(ExprAttr expr) const {
  if (auto known = leaders.find(expr); known != leaders.end())
    return known->second;
  std::map<SmallVector<int64_t, 4>, int32_t> first;
  std::vector<int32_t> found;
  for (int32_t element = 0; element < elements; ++element)
    found.push_back(
        first.try_emplace(identifyValue(expr, element), element).first->second);
  return leaders[expr] = std::move(found);
}

FormatFacts::Node FormatFacts::analyze(ExprAttr expr) const {
  Node node{std::vector<IntRange>(elements),
            expr.isField() || expr.getKind() == ExprKind::Input};
  for (ExprAttr operand : expr.getOperands())
    node.readsBits |= readsBits(operand);

  if (expr.getFloating())
    return node;
  if (expr.isReduction())
    node.ranges = inferReductionRanges(expr);
  else if (expr.getKind() == ExprKind::Lookup && node.readsBits)
    llvm::fill(node.ranges, getTableRange(expr.getTable()));
  else
    for (int64_t element = 0; element < elements; ++element)
      node.ranges[element] = inferRange(expr, element);
  return node;
}

static InFlightDiagnostic report(function_ref<InFlightDiagnostic()> emitError,
                                 ExprAttr expr, int64_t element) {
  return emitError() << "for element " << element << ", '" << describeExpr(expr)
                     << "' ";
}

LogicalResult
FormatFacts::verifyOperands(function_ref<InFlightDiagnostic()> emitError,
                            ExprAttr expr, int64_t element,
                            int64_t bytes) const {
  auto operand = [&](unsigned index) {
    return getRange(expr.getOperand(index), element);
  };
  auto error = [&] { return report(emitError, expr, element); };
  switch (expr.getKind()) {
  case ExprKind::UnsignedField:
  case ExprKind::SignedField: {
    if (readsBits(expr.getOperand(0))) // (C2)
      return emitError() << "the offset of '" << describeExpr(expr)
                         << "' reads the block, but may depend only on 'i'";
    IntRange bits{operand(0).min, operand(0).min + expr.getImmediate() - 1};
    if (!bits.isWithin(0, bytes * 8 - 1)) // (C3)
      return error() << "reads bits " << bits.str()
                     << ", but the block has bits 0 to " << bytes * 8 - 1;
    return success();
  }
  case ExprKind::Shl:
  case ExprKind::Shr:
    if (!operand(1).isWithin(0, 31)) // (C5)
      return error() << "shifts by " << operand(1).str()
                     << " bits, but a shift must be by 0 to 31";
    return success();
  case ExprKind::FloorDiv:
  case ExprKind::Mod:
    if (operand(1).min < 1) // (C5)
      return error() << "divides by " << operand(1).str()
                     << ", but a divisor must be positive";
    return success();
  case ExprKind::Lookup:
    for (auto [axis, size] :
         llvm::enumerate(expr.getTable().getType().getShape()))
      if (!operand(axis).isWithin(0, size - 1)) // (C6)
        return error() << "has index " << operand(axis).str()
                       << ", but the table has " << size << " entries";
    return success();
  default:
    if (expr.isReduction() && readsBits(expr.getOperands().back()) &&
        expr.getOperands().size() > 1) // (C2)
      return emitError() << "the key of '" << describeExpr(expr)
                         << "' may depend only on 'i'";
    return success();
  }
}

LogicalResult FormatFacts::verify(function_ref<InFlightDiagnostic()> emitError,
                                  int64_t bytes, ExprAttr root) const {
  for (ExprAttr expr : root.getPostOrder()) {
    for (int64_t element = 0; element < elements; ++element)
      if (failed(verifyOperands(emitError, expr, element, bytes)))
        return failure();
    for (auto [element, range] : llvm::enumerate(get(expr).ranges))
      if (!range.isWithin(INT32_MIN, INT32_MAX)) // (C4)
        return report(emitError, expr, int64_t(element))
               << "may be " << range.str()
               << ", but integers must fit in 32 signed bits";
  }
  return success();
}
