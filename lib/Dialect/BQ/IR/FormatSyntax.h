//===- FormatSyntax.h - The text form of formats ----------------*- C++ -*-===//

#ifndef BQ_LIB_DIALECT_BQ_IR_FORMATSYNTAX_H
#define BQ_LIB_DIALECT_BQ_IR_FORMATSYNTAX_H

#include "bq/Dialect/BQ/IR/BQAttrs.h"

#include <string>

namespace mlir::bq {

/// How tightly operators bind, loosest first.
enum class Binding : uint8_t {
  Comparison,
  Or,
  Xor,
  And,
  Shift,
  Sum,
  Product,
  Atom
};

inline Binding getTighter(Binding binding) {
  return Binding(uint8_t(binding) + 1);
}

struct InfixOperator {
  ExprKind kind;
  StringLiteral spelling;
  Binding binding;
};

// MLIR matches angle brackets before a dialect sees the text, so comparisons
// and shifts are words.
inline constexpr InfixOperator kInfixOperators[] = {
    {ExprKind::Eq, "eq", Binding::Comparison},
    {ExprKind::Lt, "lt", Binding::Comparison},
    {ExprKind::Or, "or", Binding::Or},
    {ExprKind::Xor, "xor", Binding::Xor},
    {ExprKind::And, "and", Binding::And},
    {ExprKind::Shl, "shl", Binding::Shift},
    {ExprKind::Shr, "shr", Binding::Shift},
    {ExprKind::Add, "+", Binding::Sum},
    {ExprKind::Sub, "-", Binding::Sum},
    {ExprKind::Mul, "*", Binding::Product},
    {ExprKind::Div, "/", Binding::Product},
    {ExprKind::FloorDiv, "floordiv", Binding::Product},
    {ExprKind::Mod, "mod", Binding::Product},
};

/// What only encoders may call.
struct EncoderFunction {
  ExprKind kind;
  StringLiteral name;
  size_t operands;
};

inline constexpr EncoderFunction kEncoderFunctions[] = {
    {ExprKind::Abs, "abs", 1},           {ExprKind::Inverse, "inverse", 1},
    {ExprKind::Exponent, "exponent", 1}, {ExprKind::Min, "min", 2},
    {ExprKind::Max, "max", 2},           {ExprKind::Trunc, "trunc", 3},
    {ExprKind::Round, "round", 3},       {ExprKind::RoundEven, "roundeven", 3},
    {ExprKind::Least, "least", 1},       {ExprKind::Greatest, "greatest", 1},
    {ExprKind::Extreme, "extreme", 1},   {ExprKind::Sum, "sum", 1},
};

/// Parses what stands between a format's angle brackets, or a built-in name.
FormatAttr parseFormatBody(AsmParser &parser);
/// Parses the name of a built-in format, already read as `name` at `location`.
FormatAttr resolveFormatName(AsmParser &parser, SMLoc location, StringRef name);

/// Returns the name of a built-in format, or null for any other.
StringAttr getBuiltinName(FormatAttr format);
void printFormatBody(AsmPrinter &printer, FormatAttr format);

/// Spells an expression for a diagnostic, leaving out deep operands.
std::string describeExpr(ExprAttr expr);

} // namespace mlir::bq

#endif // BQ_LIB_DIALECT_BQ_IR_FORMATSYNTAX_H
