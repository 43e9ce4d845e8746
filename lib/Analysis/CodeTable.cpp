//===- CodeTable.cpp - A code's every possible value ----------------------===//

#include "bq/Analysis/CodeTable.h"

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/DenseSet.h"

using namespace mlir;
using namespace mlir::bq;

double bq::getTableEntry(DenseElementsAttr table, int64_t index) {
  if (table.getElementType().isFloat())
    return table.getValues<float>()[index];
  return table.getValues<int32_t>()[index];
}

/// Returns the distinct entries if `expr` is a grid with at most 16 of them.
static SmallVector<double> getGridDictionary(ExprAttr expr,
                                             const FormatFacts &facts) {
  if (expr.getKind() != ExprKind::Lookup || expr.getOperands().size() != 2 ||
      expr.getOperand(0).getKind() != ExprKind::UnsignedField ||
      facts.getGroupSize(expr.getOperand(0)) < 4 ||
      facts.readsBits(expr.getOperand(1)))
    return {};
  SmallVector<double> entries;
  for (int64_t index : llvm::seq(expr.getTable().getNumElements())) {
    double entry = getTableEntry(expr.getTable(), index);
    if (!llvm::is_contained(entries, entry))
      entries.push_back(entry);
    // Entries are found by comparison, which cannot tell these apart.
    if (entries.size() > 16 || std::isnan(entry) ||
        (entry == 0 && std::signbit(entry)))
      return {};
  }
  llvm::sort(entries);
  return entries;
}

static bool collectInputs(ExprAttr expr, const FormatFacts &facts,
                          DenseSet<ExprAttr> &seen,
                          SmallVectorImpl<CodeInput> &inputs) {
  if (!seen.insert(expr).second)
    return true;
  CodeInput input{expr, 0, expr.getImmediate(), getGridDictionary(expr, facts)};
  if (input.isGrid())
    input.width = std::max(1U, llvm::Log2_64_Ceil(input.dictionary.size()));
  else if (!expr.isField())
    return expr.getKind() != ExprKind::Index &&
           llvm::all_of(expr.getOperands(), [&](ExprAttr operand) {
             return collectInputs(operand, facts, seen, inputs);
           });
  if (!inputs.empty())
    input.position = inputs.back().position + inputs.back().width;
  inputs.push_back(input);
  return input.position + input.width <= 8;
}

static float applyFloatOperator(ExprKind kind, float lhs, float rhs) {
  switch (kind) {
  case ExprKind::Add:
    return lhs + rhs;
  case ExprKind::Sub:
    return lhs - rhs;
  case ExprKind::Mul:
    return lhs * rhs;
  default:
    return lhs / rhs;
  }
}

static float readNumber(Type type, ArrayRef<double> words) {
  uint64_t bits = llvm::Make_64(int32_t(words.back()), int32_t(words.front()));
  auto floatType = dyn_cast<FloatType>(type);
  if (!floatType)
    return float(int64_t(bits));
  return float(APFloat(floatType.getFloatSemantics(),
                       APInt(64, bits).trunc(floatType.getWidth()))
                   .convertToDouble());
}

static double applyOperator(ExprAttr expr, ArrayRef<double> operands) {
  switch (expr.getKind()) {
  case ExprKind::Integer:
    return double(expr.getImmediate());
  case ExprKind::Float:
    return expr.getFloatValue();
  case ExprKind::FromBits:
    return readNumber(expr.getBitsType(), operands);
  case ExprKind::Lookup: {
    // A slot's width may allow indices that no block holds.
    int64_t index = 0;
    for (auto [operand, size] :
         llvm::zip(operands, expr.getTable().getType().getShape()))
      index = index * size + std::clamp<int64_t>(int64_t(operand), 0, size - 1);
    return getTableEntry(expr.getTable(), index);
  }
  case ExprKind::ToFloat:
    return float(operands[0]);
  case ExprKind::Select:
    return operands[operands[0] != 0 ? 1 : 2];
  case ExprKind::Neg:
    return expr.getFloating() ? -operands[0] : 0 - operands[0];
  default:
    if (expr.getFloating())
      return applyFloatOperator(expr.getKind(), float(operands[0]),
                                float(operands[1]));
    return int32_t(applyIntegerOperator(expr.getKind(), int64_t(operands[0]),
                                        int64_t(operands[1])));
  }
}

double bq::evaluate(ExprAttr expr, DenseMap<ExprAttr, double> &known,
                    LeafReader readLeaf) {
  if (auto found = known.find(expr); found != known.end())
    return found->second;
  SmallVector<double> operands;
  for (ExprAttr operand : expr.getOperands())
    operands.push_back(evaluate(operand, known, readLeaf));
  bool isLeaf = expr.isField() || expr.getKind() == ExprKind::Index;
  return known[expr] =
             isLeaf ? readLeaf(expr, operands) : applyOperator(expr, operands);
}

std::optional<CodeTable> CodeTable::get(ExprAttr code,
                                        const FormatFacts &facts) {
  CodeTable table;
  DenseSet<ExprAttr> seen;
  if (!collectInputs(code, facts, seen, table.inputs) || table.inputs.empty())
    return std::nullopt;

  const CodeInput &last = table.inputs.back();
  for (size_t index : llvm::seq(size_t(1) << (last.position + last.width))) {
    DenseMap<ExprAttr, double> known;
    for (const CodeInput &input : table.inputs) {
      size_t bits = (index >> input.position) & llvm::maxUIntN(input.width);
      known[input.expr] =
          input.isGrid()
              ? input.dictionary[std::min(bits, input.dictionary.size() - 1)]
              : double(bits);
    }
    table.values.push_back(evaluate(code, known));
  }
  return table;
}

const CodeTable *StepFacts::getTable(ExprAttr expr) const {
  auto [entry, isNew] = tables.try_emplace(expr);
  if (isNew)
    if (std::optional<CodeTable> table = CodeTable::get(expr, *this))
      entry->second = std::make_shared<CodeTable>(std::move(*table));
  return entry->second.get();
}
