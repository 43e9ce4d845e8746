//===- FormatPrinter.cpp - Prints format declarations ---------------------===//

#include "FormatSyntax.h"

#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "mlir/IR/OpImplementation.h"
#include "llvm/ADT/SetVector.h"

#include <charconv>

using namespace mlir;
using namespace mlir::bq;

namespace {

class ExprPrinter {
public:
  ExprPrinter(raw_ostream &os, int maxDepth) : os(os), depthLeft(maxDepth) {}

  /// Prints `expr`, in parentheses if it binds less tightly than `context`.
  void print(ExprAttr expr, Binding context = Binding::Comparison);

  /// The tables and expressions that print as a name.
  DenseMap<Attribute, std::string> names;

private:
  void printDefinition(ExprAttr expr);
  void printCall(StringRef open, ExprAttr expr, StringRef close);
  void printFloat(float value);

  raw_ostream &os;
  int depthLeft;
};

} // namespace

static const InfixOperator *findInfix(ExprKind kind) {
  const auto *found = llvm::find_if(
      kInfixOperators, [&](const auto &infix) { return infix.kind == kind; });
  return found == std::end(kInfixOperators) ? nullptr : found;
}

static StringRef getFunctionName(ExprKind kind) {
  return llvm::find_if(
             kEncoderFunctions,
             [&](const auto &function) { return function.kind == kind; })
      ->name;
}

/// Whether `expr` is what `f16 at ...` and its like parse to.
static bool isFloatField(ExprAttr expr) {
  if (expr.getKind() != ExprKind::FromBits || expr.getOperands().size() != 1)
    return false;
  ExprAttr bits = expr.getOperand(0);
  int64_t width = expr.getBitsType().getIntOrFloatBitWidth();
  return bits.isField() &&
         bits == ExprAttr::getField(width == 32, width, bits.getOperand(0));
}

void ExprPrinter::print(ExprAttr expr, Binding context) {
  if (auto name = names.find(expr); name != names.end()) {
    os << name->second;
    return;
  }
  if (depthLeft == 0 && !expr.getOperands().empty()) {
    os << "...";
    return;
  }
  Binding binding = Binding::Atom;
  if (const InfixOperator *infix = findInfix(expr.getKind()))
    binding = infix->binding;
  else if (expr.isField() || isFloatField(expr))
    binding = Binding::Comparison;

  --depthLeft;
  os << (binding < context ? "(" : "");
  printDefinition(expr);
  os << (binding < context ? ")" : "");
  ++depthLeft;
}

void ExprPrinter::printDefinition(ExprAttr expr) {
  switch (expr.getKind()) {
  case ExprKind::Index:
    os << 'i';
    return;
  case ExprKind::Integer:
    os << expr.getImmediate();
    return;
  case ExprKind::Float:
    return printFloat(expr.getFloatValue());
  case ExprKind::UnsignedField:
  case ExprKind::SignedField:
    os << (expr.getKind() == ExprKind::SignedField ? 'i' : 'u')
       << expr.getImmediate() << " at ";
    return print(expr.getOperand(0), Binding::Sum);
  case ExprKind::FromBits:
    os << expr.getBitsType();
    if (!isFloatField(expr))
      return printCall("(", expr, ")");
    os << " at ";
    return print(expr.getOperand(0).getOperand(0), Binding::Sum);
  case ExprKind::Lookup:
    os << names.lookup_or(expr.getTable(), "table");
    return printCall("[", expr, "]");
  case ExprKind::ToFloat:
    return printCall("float(", expr, ")");
  case ExprKind::Select:
    return printCall("select(", expr, ")");
  case ExprKind::Neg:
    return printCall("-(", expr, ")");
  case ExprKind::Input:
    os << 'x';
    return;
  case ExprKind::Store:
    os << "store ";
    print(expr.getOperand(0));
    os << " = ";
    return print(expr.getOperand(1));
  case ExprKind::ToBits:
    os << "bits(" << expr.getBitsType();
    return printCall(", ", expr, ")");
  case ExprKind::Nearest:
    os << "nearest(" << names.lookup_or(expr.getTable(), "table");
    return printCall(", ", expr, ")");
  default:
    const InfixOperator *infix = findInfix(expr.getKind());
    if (!infix) {
      os << getFunctionName(expr.getKind());
      return printCall("(", expr, ")");
    }
    print(expr.getOperand(0), infix->binding);
    os << ' ' << infix->spelling << ' ';
    return print(expr.getOperand(1), getTighter(infix->binding));
  }
}

void ExprPrinter::printCall(StringRef open, ExprAttr expr, StringRef close) {
  os << open;
  llvm::interleave(
      expr.getOperands(), os, [&](ExprAttr operand) { print(operand); },
      expr.isReduction() ? " per " : ", ");
  os << close;
}

void ExprPrinter::printFloat(float value) {
  char buffer[32];
  const char *end = std::to_chars(buffer, std::end(buffer), value).ptr;
  // MLIR reads a number as a float only if it has a point.
  auto [digits, exponent] = StringRef(buffer, end - buffer).split('e');
  os << digits << (digits.contains('.') ? "" : ".0");
  if (!exponent.empty())
    os << 'e' << exponent;
}

std::string bq::describeExpr(ExprAttr expr) {
  std::string text;
  llvm::raw_string_ostream os(text);
  ExprPrinter(os, /*maxDepth=*/5).print(expr);
  return text;
}

StringAttr bq::getBuiltinName(FormatAttr format) {
  const NamedFormat *named =
      FormatRegistry::getBuiltin(format.getContext()).findFormat(format);
  return named ? named->name : nullptr;
}

void bq::printFormatBody(AsmPrinter &printer, FormatAttr format) {
  if (StringAttr name = getBuiltinName(format)) {
    printer << name.getValue();
    return;
  }

  SetVector<ExprAttr> nodes(llvm::from_range, format.getValue().getPostOrder());
  for (ExprAttr store : format.getStores())
    nodes.insert_range(store.getPostOrder());
  DenseMap<ExprAttr, int> uses;
  for (ExprAttr expr : nodes) {
    // A float field spells out its integer field, and shares only the offset.
    ExprAttr user = isFloatField(expr) ? expr.getOperand(0) : expr;
    for (ExprAttr operand : user.getOperands())
      ++uses[operand];
  }

  ExprPrinter exprPrinter(printer.getStream(), INT_MAX);
  auto define = [&](Attribute definition, function_ref<void()> printBody) {
    std::string name = "t" + std::to_string(exprPrinter.names.size());
    printer << ", " << name << " = ";
    printBody();
    exprPrinter.names[definition] = name;
  };

  printer << "elements = " << format.getElements()
          << ", bytes = " << format.getBytes();
  for (ExprAttr expr : nodes) {
    auto table = dyn_cast_or_null<DenseElementsAttr>(expr.getPayload());
    if (table && !exprPrinter.names.contains(table))
      define(table, [&] { printer << table; });
    bool isField = expr.isField() || isFloatField(expr);
    if (expr == format.getValue()) {
      printer << ", value = ";
      exprPrinter.print(expr);
      if (!expr.getOperands().empty())
        exprPrinter.names[expr] = "value";
    } else if (expr.getKind() == ExprKind::Store) {
      printer << ", ";
      exprPrinter.print(expr);
    } else if (!expr.getOperands().empty() &&
               uses.lookup(expr) > (isField ? 0 : 1)) {
      define(expr, [&] { exprPrinter.print(expr); });
    }
  }
}
