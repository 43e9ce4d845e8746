//===- BQAttrs.cpp - Formats and their expressions ------------------------===//

#include "bq/Dialect/BQ/IR/BQAttrs.h"

#include "FormatSyntax.h"
#include "bq/Dialect/BQ/IR/BQDialect.h"
#include "bq/Dialect/BQ/IR/FormatFacts.h"
#include "bq/Dialect/BQ/IR/Transcoding.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::bq;

#include "bq/Dialect/BQ/IR/BQEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "bq/Dialect/BQ/IR/BQAttrs.cpp.inc"

void BQDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "bq/Dialect/BQ/IR/BQAttrs.cpp.inc"
      >();
}

//===----------------------------------------------------------------------===//
// ExprAttr
//===----------------------------------------------------------------------===//

ExprAttr ExprAttr::getIndex(MLIRContext *context) {
  return get(context, ExprKind::Index, {}, 0, {}, /*floating=*/false);
}

ExprAttr ExprAttr::getInteger(MLIRContext *context, int64_t value) {
  return get(context, ExprKind::Integer, {}, value, {}, /*floating=*/false);
}

ExprAttr ExprAttr::getFloat(MLIRContext *context, float value) {
  return get(context, ExprKind::Float, {}, llvm::bit_cast<uint32_t>(value), {},
             /*floating=*/true);
}

ExprAttr ExprAttr::getField(bool isSigned, int64_t width, ExprAttr offset) {
  return get(offset.getContext(),
             isSigned ? ExprKind::SignedField : ExprKind::UnsignedField, offset,
             width, {}, /*floating=*/false);
}

ExprAttr ExprAttr::getFromBits(Type type, ArrayRef<ExprAttr> words) {
  return get(type.getContext(), ExprKind::FromBits, words, 0,
             TypeAttr::get(type), /*floating=*/true);
}

ExprAttr ExprAttr::getLookup(DenseElementsAttr table,
                             ArrayRef<ExprAttr> indices) {
  return get(table.getContext(), ExprKind::Lookup, indices, 0, table,
             table.getElementType().isFloat());
}

ExprAttr ExprAttr::getToBits(Type type, ExprAttr value) {
  return get(type.getContext(), ExprKind::ToBits, value.toFloat(), 0,
             TypeAttr::get(type), /*floating=*/false);
}

ExprAttr ExprAttr::getNearest(DenseElementsAttr table, ExprAttr value) {
  return get(table.getContext(), ExprKind::Nearest, value.toFloat(), 0, table,
             /*floating=*/false);
}

ExprAttr ExprAttr::getOperator(ExprKind kind, ArrayRef<ExprAttr> operands) {
  using enum ExprKind;
  bool rounds = llvm::is_contained({Exponent, Trunc, Round, RoundEven}, kind);
  // Conditions, bounds and keys stay integers.
  SmallVector<ExprAttr> converted(operands);
  auto values = MutableArrayRef(converted).drop_front(kind == Select);
  if (rounds || kind >= Least)
    values = values.take_front();

  bool floating = rounds ||
                  llvm::is_contained({Div, Abs, Inverse, Extreme}, kind) ||
                  llvm::any_of(values, std::mem_fn(&ExprAttr::getFloating));
  if (floating)
    for (ExprAttr &value : values)
      value = value.toFloat();
  return get(operands.front().getContext(), kind, converted, 0, {},
             floating && !rounds && !llvm::is_contained({Eq, Lt, Store}, kind));
}

ExprAttr ExprAttr::toFloat() const {
  if (getFloating())
    return *this;
  if (getKind() == ExprKind::Integer)
    return getFloat(getContext(), float(getImmediate()));
  return get(getContext(), ExprKind::ToFloat, *this, 0, {}, /*floating=*/true);
}

ExprAttr ExprAttr::withOperands(ArrayRef<ExprAttr> operands) const {
  return get(getContext(), getKind(), operands, getImmediate(), getPayload(),
             getFloating());
}

bool ExprAttr::isField() const {
  return getKind() == ExprKind::UnsignedField ||
         getKind() == ExprKind::SignedField;
}

float ExprAttr::getFloatValue() const {
  return llvm::bit_cast<float>(uint32_t(getImmediate()));
}

Type ExprAttr::getBitsType() const {
  return cast<TypeAttr>(getPayload()).getValue();
}

DenseElementsAttr ExprAttr::getTable() const {
  return cast<DenseElementsAttr>(getPayload());
}

static void collectPostOrder(ExprAttr expr, SetVector<ExprAttr> &nodes) {
  if (nodes.contains(expr))
    return;
  for (ExprAttr operand : expr.getOperands())
    collectPostOrder(operand, nodes);
  nodes.insert(expr);
}

std::vector<ExprAttr> ExprAttr::getPostOrder() const {
  SetVector<ExprAttr> nodes;
  collectPostOrder(*this, nodes);
  return {nodes.begin(), nodes.end()};
}

//===----------------------------------------------------------------------===//
// FormatAttr
//===----------------------------------------------------------------------===//

LogicalResult FormatAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 int64_t elements, int64_t bytes,
                                 ExprAttr value, ArrayRef<ExprAttr> stores) {
  constexpr int64_t kMaxBytes = 8192;
  if (elements < 1 || elements > kMaxElements || bytes < 1 ||
      bytes > kMaxBytes) // (C1)
    return emitError() << "a block has 1 to " << kMaxElements
                       << " elements and 1 to " << kMaxBytes
                       << " bytes, but this one has " << elements << " and "
                       << bytes;
  if (failed(FormatFacts(elements).verify(emitError, bytes, value)))
    return failure();
  return stores.empty() ? success()
                        : Transcoding::verifyEncoder(emitError, elements, bytes,
                                                     value, stores);
}

Attribute FormatAttr::parse(AsmParser &parser, Type) {
  if (parser.parseLess())
    return nullptr;
  FormatAttr format = parseFormatBody(parser);
  return !format || parser.parseGreater() ? nullptr : format;
}

void FormatAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printFormatBody(printer, *this);
  printer << '>';
}
