//===- FormatParser.cpp - Parses format declarations ----------------------===//

#include "FormatSyntax.h"

#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cstring>

using namespace mlir;
using namespace mlir::bq;

namespace {

constexpr size_t kMaxNodes = 1024;
constexpr int kMaxDepth = 100;
constexpr int64_t kMaxTableEntries = 1 << 20;
constexpr int64_t kMaxNearestEntries = 256;

/// Methods that return an attribute return null after reporting an error.
class DeclarationParser {
public:
  explicit DeclarationParser(AsmParser &parser) : parser(parser) {}

  /// Parses `, name = definition` until `value` is defined.
  ExprAttr parseDecoder();
  /// Parses the definitions and stores that follow, if any.
  ParseResult parseEncoder(SmallVectorImpl<ExprAttr> &stores);

private:
  ParseResult parseNamed(StringRef name, SMLoc location);
  ExprAttr parseStore();
  Attribute parseDefinition();
  DenseElementsAttr convertTable(Attribute literal, SMLoc location);

  ExprAttr parseExpr(Binding binding = Binding::Comparison);
  const InfixOperator *parseOptionalInfix(Binding binding);
  ExprAttr parseAtom();
  ExprAttr parseNumber(bool negative);
  ExprAttr parseWord(StringRef word, SMLoc location);
  ExprAttr parseCall(StringRef name, SMLoc location);
  ExprAttr parseNearest();
  ExprAttr parseToBits();
  ParseResult checkBounds(ExprAttr low, ExprAttr high, SMLoc location);
  ExprAttr parseIntegerField(StringRef type, int64_t width, SMLoc location);
  ExprAttr parseFloatBits(Type type, SMLoc location);
  ExprAttr parseOffset();
  ParseResult parseOperands(AsmParser::Delimiter delimiter, size_t count,
                            SmallVectorImpl<ExprAttr> &operands);

  ParseResult requireIntegers(ArrayRef<ExprAttr> operands, const Twine &role,
                              SMLoc location);
  ExprAttr checkSize(ExprAttr expr);
  std::nullptr_t fail(SMLoc location, const Twine &message) {
    parser.emitError(location, message);
    return nullptr;
  }
  std::nullptr_t failTooDeep() {
    return fail(parser.getCurrentLocation(),
                "an expression may nest at most " + Twine(kMaxDepth) + " deep");
  }

  AsmParser &parser;
  llvm::StringMap<Attribute> definitions;
  DenseMap<ExprAttr, int> depths;
  int nesting = 0;
  bool inEncoder = false;
};

} // namespace

/// The types whose bits can be read as a number.
static Type getBitsType(StringRef word, Builder &builder) {
  return llvm::StringSwitch<Type>(word)
      .Case("f16", builder.getF16Type())
      .Case("bf16", builder.getBF16Type())
      .Case("f32", builder.getF32Type())
      .Case("f64", builder.getF64Type())
      .Case("i64", builder.getI64Type())
      .Case("f8E4M3FN", builder.getType<Float8E4M3FNType>())
      .Case("f8E4M3FNUZ", builder.getType<Float8E4M3FNUZType>())
      .Case("f8E5M2", builder.getType<Float8E5M2Type>())
      .Default({});
}

/// Returns N for a word of the form `uN` or `iN`.
static std::optional<int64_t> getIntegerWidth(StringRef word) {
  int64_t width = 0;
  if (!(word.consume_front("u") || word.consume_front("i")) ||
      word.getAsInteger(10, width))
    return std::nullopt;
  return width;
}

static bool isReserved(StringRef word, Builder &builder) {
  return llvm::is_contained<StringRef>(
             {"i", "at", "select", "float", "dense", "per"}, word) ||
         getBitsType(word, builder) || getIntegerWidth(word) ||
         llvm::any_of(kInfixOperators, [&](const InfixOperator &infix) {
           return infix.spelling == word;
         });
}

ExprAttr DeclarationParser::parseDecoder() {
  while (succeeded(parser.parseOptionalComma())) {
    SMLoc location = parser.getCurrentLocation();
    StringRef name;
    if (parser.parseKeyword(&name))
      return nullptr;
    if (name == "value") {
      ExprAttr value = parser.parseEqual() ? nullptr : parseExpr();
      if (!value)
        return nullptr;
      definitions[name] = value.toFloat();
      return checkSize(value.toFloat());
    }
    if (parseNamed(name, location))
      return nullptr;
  }
  return fail(parser.getCurrentLocation(),
              "expected ',' and more definitions, ending with 'value'");
}

ParseResult DeclarationParser::parseEncoder(SmallVectorImpl<ExprAttr> &stores) {
  SMLoc start = parser.getCurrentLocation();
  if (parser.parseOptionalComma())
    return success();
  inEncoder = true;
  auto input = ExprAttr::get(parser.getContext(), ExprKind::Input, {}, 0, {},
                             /*floating=*/true);
  if (!definitions.try_emplace("x", input).second)
    return parser.emitError(
        start,
        "'x' is an encoder's input, so a format with one cannot define it");
  do {
    SMLoc location = parser.getCurrentLocation();
    StringRef name;
    if (parser.parseKeyword(&name) ||
        (name == "store" ? !stores.emplace_back(parseStore())
                         : failed(parseNamed(name, location))))
      return failure();
  } while (succeeded(parser.parseOptionalComma()));
  // A store that is repeated says nothing new, and prints once.
  stores = SetVector<ExprAttr>(llvm::from_range, stores).takeVector();
  if (stores.empty())
    return parser.emitError(
        start, "what follows 'value' is an encoder, which needs a 'store'");
  return success();
}

ExprAttr DeclarationParser::parseStore() {
  SMLoc location = parser.getCurrentLocation();
  ExprAttr target = parseExpr();
  ExprAttr value = !target || parser.parseEqual() ? nullptr : parseExpr();
  if (!value || (!target.getFloating() &&
                 requireIntegers(value, "what an integer stores", location)))
    return nullptr;
  return checkSize(ExprAttr::getOperator(ExprKind::Store, {target, value}));
}

ParseResult DeclarationParser::parseNamed(StringRef name, SMLoc location) {
  if (name == "store")
    return parser.emitError(
        location, "'store' may appear only in an encoder, after 'value'");
  if (isReserved(name, parser.getBuilder()))
    return parser.emitError(location) << "'" << name << "' is a reserved word";
  Attribute definition = parser.parseEqual() ? nullptr : parseDefinition();
  if (!definition)
    return failure();
  if (!definitions.try_emplace(name, definition).second)
    return parser.emitError(location) << "'" << name << "' is defined twice";
  return success();
}

Attribute DeclarationParser::parseDefinition() {
  // A table starts with a token that no expression does.
  SMLoc location = parser.getCurrentLocation();
  const char *text = location.getPointer();
  if (*text != '[' && *text != '#' && std::strncmp(text, "dense<", 6) != 0)
    return parseExpr();
  Attribute literal;
  if (parser.parseAttribute(literal))
    return nullptr;
  return convertTable(literal, location);
}

DenseElementsAttr DeclarationParser::convertTable(Attribute literal,
                                                  SMLoc location) {
  SmallVector<int64_t> shape;
  if (auto list = dyn_cast<ArrayAttr>(literal))
    shape = {int64_t(list.size())};
  else if (auto dense = dyn_cast<DenseElementsAttr>(literal))
    shape = to_vector(dense.getType().getShape());
  int64_t size = ShapedType::getNumElements(shape);
  if (shape.empty() || shape.size() > 2 || size < 1 || size > kMaxTableEntries)
    return fail(location, "a table has one or two dimensions and 1 to " +
                              Twine(kMaxTableEntries) + " entries");

  SmallVector<double> entries;
  bool floating = false;
  auto append = [&](Attribute entry) {
    if (auto real = dyn_cast<FloatAttr>(entry)) {
      floating = true;
      entries.push_back(real.getValueAsDouble());
    } else if (auto integer = dyn_cast<IntegerAttr>(entry)) {
      Type type = integer.getType();
      APInt bits = integer.getValue();
      bool isSigned = !type.isUnsignedInteger() && !type.isInteger(1);
      if (isSigned ? bits.isSignedIntN(32) : bits.isIntN(31))
        entries.push_back(bits.roundToDouble(isSigned));
    }
  };
  if (auto list = dyn_cast<ArrayAttr>(literal))
    llvm::for_each(list, append);
  else
    llvm::for_each(cast<DenseElementsAttr>(literal).getValues<Attribute>(),
                   append);
  if (int64_t(entries.size()) != size)
    return fail(location, "a table holds floats or 32-bit signed integers");

  Builder &builder = parser.getBuilder();
  if (floating)
    return DenseElementsAttr::get(
        RankedTensorType::get(shape, builder.getF32Type()),
        ArrayRef(llvm::to_vector_of<float>(entries)));
  return DenseElementsAttr::get(
      RankedTensorType::get(shape, builder.getI32Type()),
      ArrayRef(llvm::to_vector_of<int32_t>(entries)));
}

const InfixOperator *DeclarationParser::parseOptionalInfix(Binding binding) {
  auto consume = [&](const InfixOperator &infix) {
    switch (infix.kind) {
    case ExprKind::Add:
      return parser.parseOptionalPlus();
    case ExprKind::Sub:
      return parser.parseOptionalMinus();
    case ExprKind::Mul:
      return parser.parseOptionalStar();
    case ExprKind::Div:
      return parser.parseOptionalSlash();
    default:
      return parser.parseOptionalKeyword(infix.spelling);
    }
  };
  for (const InfixOperator &infix : kInfixOperators)
    if (infix.binding >= binding && succeeded(consume(infix)))
      return &infix;
  return nullptr;
}

ExprAttr DeclarationParser::parseExpr(Binding binding) {
  // Printing may add parentheses, so the text may nest deeper than the tree.
  llvm::SaveAndRestore nested(nesting, nesting + 1);
  if (nesting > 3 * kMaxDepth)
    return failTooDeep();

  ExprAttr lhs = checkSize(parseAtom());
  while (lhs) {
    SMLoc location = parser.getCurrentLocation();
    const InfixOperator *infix = parseOptionalInfix(binding);
    if (!infix)
      break;
    ExprAttr rhs = parseExpr(getTighter(infix->binding));
    if (!rhs)
      return nullptr;
    bool takesFloats = llvm::is_contained({ExprKind::Add, ExprKind::Sub,
                                           ExprKind::Mul, ExprKind::Div},
                                          infix->kind) ||
                       (inEncoder && infix->binding == Binding::Comparison);
    if (!takesFloats &&
        requireIntegers({lhs, rhs}, "an operand of '" + infix->spelling + "'",
                        location))
      return nullptr;
    lhs = checkSize(ExprAttr::getOperator(infix->kind, {lhs, rhs}));
  }
  return lhs;
}

ExprAttr DeclarationParser::parseAtom() {
  SMLoc location = parser.getCurrentLocation();
  auto startsNumber = [&] {
    return llvm::isDigit(*parser.getCurrentLocation().getPointer());
  };
  if (startsNumber())
    return parseNumber(/*negative=*/false);
  if (succeeded(parser.parseOptionalMinus())) {
    if (startsNumber())
      return parseNumber(/*negative=*/true);
    ExprAttr operand = parseExpr(Binding::Atom);
    return operand ? ExprAttr::getOperator(ExprKind::Neg, operand) : nullptr;
  }
  if (succeeded(parser.parseOptionalLParen())) {
    ExprAttr inner = parseExpr();
    return inner && succeeded(parser.parseRParen()) ? inner : nullptr;
  }
  StringRef word;
  if (parser.parseOptionalKeyword(&word))
    return fail(location, "expected an expression");
  return parseWord(word, location);
}

ExprAttr DeclarationParser::parseNumber(bool negative) {
  SMLoc location = parser.getCurrentLocation();
  APInt integer;
  OptionalParseResult isInteger = parser.parseOptionalInteger(integer);
  if (isInteger.has_value()) {
    if (failed(*isInteger))
      return nullptr;
    if (negative)
      integer.negate();
    if (!integer.isSignedIntN(32))
      return fail(location, "integers must fit in 32 signed bits");
    return ExprAttr::getInteger(parser.getContext(), integer.getSExtValue());
  }
  double real = 0;
  if (parser.parseFloat(real))
    return nullptr;
  if (std::isinf(float(real)))
    return fail(location, "floats must be finite in f32");
  return ExprAttr::getFloat(parser.getContext(),
                            float(negative ? -real : real));
}

ExprAttr DeclarationParser::parseWord(StringRef word, SMLoc location) {
  constexpr auto kParen = AsmParser::Delimiter::Paren;
  SmallVector<ExprAttr> operands;
  if (word == "i")
    return ExprAttr::getIndex(parser.getContext());
  if (word == "float")
    return parseOperands(kParen, 1, operands) ? nullptr : operands[0].toFloat();
  if (word == "select") {
    if (parseOperands(kParen, 3, operands) ||
        requireIntegers(operands[0], "a condition", location))
      return nullptr;
    return ExprAttr::getOperator(ExprKind::Select, operands);
  }
  if (Type type = getBitsType(word, parser.getBuilder()))
    return parseFloatBits(type, location);
  if (std::optional<int64_t> width = getIntegerWidth(word))
    return parseIntegerField(word, *width, location);

  // Functions are not reserved: no other name is followed by a parenthesis.
  if (*parser.getCurrentLocation().getPointer() == '(')
    return parseCall(word, location);

  Attribute definition = definitions.lookup(word);
  if (!definition)
    return fail(location, "'" + word + "' is not defined");
  auto table = dyn_cast<DenseElementsAttr>(definition);
  if (!table)
    return cast<ExprAttr>(definition);
  if (parseOperands(AsmParser::Delimiter::Square, table.getType().getRank(),
                    operands) ||
      requireIntegers(operands, "an index", location))
    return nullptr;
  return ExprAttr::getLookup(table, operands);
}

ExprAttr DeclarationParser::parseCall(StringRef name, SMLoc location) {
  const auto *function = llvm::find_if(
      kEncoderFunctions, [&](const auto &known) { return known.name == name; });
  if (function == std::end(kEncoderFunctions) && name != "nearest" &&
      name != "bits")
    return fail(location, "'" + name + "' is not a function");
  if (!inEncoder)
    return fail(location,
                "'" + name + "' may appear only in an encoder, after 'value'");
  if (name == "nearest")
    return parseNearest();
  if (name == "bits")
    return parseToBits();

  SmallVector<ExprAttr> operands;
  if (function->kind < ExprKind::Least) {
    if (parseOperands(AsmParser::Delimiter::Paren, function->operands,
                      operands) ||
        (operands.size() == 3 &&
         checkBounds(operands[1], operands[2], location)))
      return nullptr;
    return ExprAttr::getOperator(function->kind, operands);
  }
  if (parser.parseLParen() || !operands.emplace_back(parseExpr()))
    return nullptr;
  if (succeeded(parser.parseOptionalKeyword("per")) &&
      (!operands.emplace_back(parseExpr()) ||
       requireIntegers(operands[1], "a key", location)))
    return nullptr;
  return parser.parseRParen() ? nullptr
                              : ExprAttr::getOperator(function->kind, operands);
}

ExprAttr DeclarationParser::parseNearest() {
  SMLoc location = parser.getCurrentLocation();
  StringRef name;
  if (parser.parseLParen() || parser.parseKeyword(&name) || parser.parseComma())
    return nullptr;
  auto table = dyn_cast_or_null<DenseElementsAttr>(definitions.lookup(name));
  auto isFinite = [](const APFloat &entry) { return entry.isFinite(); };
  if (!table || table.getType().getRank() != 1 ||
      table.getNumElements() > kMaxNearestEntries ||
      (table.getElementType().isFloat() &&
       !llvm::all_of(table.getValues<APFloat>(), isFinite)))
    return fail(location, "'nearest' needs a list of at most " +
                              Twine(kMaxNearestEntries) +
                              " finite numbers, which '" + name + "' is not");
  ExprAttr value = parseExpr();
  return !value || parser.parseRParen() ? nullptr
                                        : ExprAttr::getNearest(table, value);
}

ExprAttr DeclarationParser::parseToBits() {
  SMLoc location = parser.getCurrentLocation();
  StringRef name;
  if (parser.parseLParen() || parser.parseKeyword(&name) || parser.parseComma())
    return nullptr;
  Type type = getBitsType(name, parser.getBuilder());
  if (!type || type.getIntOrFloatBitWidth() > 32)
    return fail(location,
                "'bits' needs a float type of at most 32 bits, not '" + name +
                    "'");
  ExprAttr value = parseExpr();
  return !value || parser.parseRParen() ? nullptr
                                        : ExprAttr::getToBits(type, value);
}

ParseResult DeclarationParser::checkBounds(ExprAttr low, ExprAttr high,
                                           SMLoc location) {
  // Clamping happens in f32, which holds these exactly.
  auto isBound = [](ExprAttr bound) {
    return bound.getKind() == ExprKind::Integer &&
           std::abs(bound.getImmediate()) <= 1 << 24;
  };
  if (isBound(low) && isBound(high) &&
      low.getImmediate() <= high.getImmediate())
    return success();
  return parser.emitError(location)
         << "bounds are integer literals from -2^24 to 2^24, the lower first, "
            "but these are '"
         << describeExpr(low) << "' and '" << describeExpr(high) << "'";
}

ExprAttr DeclarationParser::parseIntegerField(StringRef type, int64_t width,
                                              SMLoc location) {
  bool isSigned = type.front() == 'i';
  if (width < 1 || width > (isSigned ? 32 : 31))
    return fail(location,
                "an integer field is u1 to u31 or i1 to i32, not " + type);
  ExprAttr offset = parser.parseKeyword("at") ? nullptr : parseOffset();
  return offset ? ExprAttr::getField(isSigned, width, offset) : nullptr;
}

ExprAttr DeclarationParser::parseFloatBits(Type type, SMLoc location) {
  // A 64-bit number comes as two words, the low one first.
  int64_t width = type.getIntOrFloatBitWidth();
  SmallVector<ExprAttr> words;
  if (succeeded(parser.parseOptionalKeyword("at"))) {
    ExprAttr offset = parseOffset();
    if (!offset)
      return nullptr;
    words.push_back(
        ExprAttr::getField(width >= 32, std::min<int64_t>(width, 32), offset));
    if (width == 64)
      words.push_back(ExprAttr::getField(
          /*isSigned=*/true, 32,
          ExprAttr::getOperator(
              ExprKind::Add,
              {offset, ExprAttr::getInteger(parser.getContext(), 32)})));
  } else if (parseOperands(AsmParser::Delimiter::Paren, width == 64 ? 2 : 1,
                           words) ||
             requireIntegers(words, "the bits of a float", location)) {
    return nullptr;
  }
  return ExprAttr::getFromBits(type, words);
}

ExprAttr DeclarationParser::parseOffset() {
  SMLoc location = parser.getCurrentLocation();
  ExprAttr offset = parseExpr(Binding::Sum);
  return !offset || requireIntegers(offset, "an offset", location) ? nullptr
                                                                   : offset;
}

ParseResult
DeclarationParser::parseOperands(AsmParser::Delimiter delimiter, size_t count,
                                 SmallVectorImpl<ExprAttr> &operands) {
  SMLoc location = parser.getCurrentLocation();
  if (parser.parseCommaSeparatedList(delimiter, [&] {
        return success(operands.emplace_back(parseExpr()) != nullptr);
      }))
    return failure();
  if (operands.size() != count)
    return parser.emitError(location)
           << "expected " << count << " operands, but found "
           << operands.size();
  return success();
}

ParseResult DeclarationParser::requireIntegers(ArrayRef<ExprAttr> operands,
                                               const Twine &role,
                                               SMLoc location) {
  for (ExprAttr operand : operands)
    if (operand.getFloating())
      return parser.emitError(location)
             << role << " must be an integer, but '" << describeExpr(operand)
             << "' is a float";
  return success();
}

ExprAttr DeclarationParser::checkSize(ExprAttr expr) {
  if (!expr || depths.contains(expr))
    return expr;
  int depth = 1;
  for (ExprAttr operand : expr.getOperands()) {
    if (!checkSize(operand))
      return nullptr;
    depth = std::max(depth, depths[operand] + 1);
  }
  if (depth > kMaxDepth)
    return failTooDeep();
  depths[expr] = depth;
  if (depths.size() > kMaxNodes)
    return fail(parser.getCurrentLocation(), "a format may have at most " +
                                                 Twine(kMaxNodes) +
                                                 " distinct subexpressions");
  return expr;
}

FormatAttr bq::resolveFormatName(AsmParser &parser, SMLoc location,
                                 StringRef name) {
  if (const NamedFormat *named =
          FormatRegistry::getBuiltin(parser.getContext()).findName(name))
    return named->format;
  parser.emitError(location) << "no built-in format is named '" << name << "'";
  return nullptr;
}

FormatAttr bq::parseFormatBody(AsmParser &parser) {
  SMLoc location = parser.getCurrentLocation();
  StringRef word;
  if (parser.parseKeyword(&word))
    return nullptr;
  if (word != "elements")
    return resolveFormatName(parser, location, word);

  int64_t elements = 0, bytes = 0;
  if (parser.parseEqual() || parser.parseInteger(elements) ||
      parser.parseComma() || parser.parseKeyword("bytes") ||
      parser.parseEqual() || parser.parseInteger(bytes))
    return nullptr;
  DeclarationParser declaration(parser);
  SmallVector<ExprAttr> stores;
  ExprAttr value = declaration.parseDecoder();
  if (!value || declaration.parseEncoder(stores))
    return nullptr;
  return parser.getChecked<FormatAttr>(location, parser.getContext(), elements,
                                       bytes, value, ArrayRef(stores));
}
