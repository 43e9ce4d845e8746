//===- BQTypes.cpp - The quantized tensor type ----------------------------===//

#include "bq/Dialect/BQ/IR/BQTypes.h"

#include "FormatSyntax.h"
#include "bq/Dialect/BQ/IR/BQDialect.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::bq;

#define GET_TYPEDEF_CLASSES
#include "bq/Dialect/BQ/IR/BQTypes.cpp.inc"

void BQDialect::registerTypes() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "bq/Dialect/BQ/IR/BQTypes.cpp.inc"
      >();
}

int64_t QuantizedType::getRowBytes() const {
  return getColumns() / getFormat().getElements() * getFormat().getBytes();
}

QuantizedType QuantizedType::withPacking(bool packed) const {
  return get(getContext(), getRows(), getColumns(), getFormat(), packed);
}

LogicalResult
QuantizedType::verify(function_ref<InFlightDiagnostic()> emitError,
                      int64_t rows, int64_t columns, FormatAttr format, bool) {
  if (std::min(rows, columns) < 1 || std::max(rows, columns) > INT32_MAX ||
      rows * columns > int64_t(1) << 40) // (C1)
    return emitError() << "sizes must be 1 to 2^31 - 1, with at most 2^40 "
                          "elements in all, but they are "
                       << rows << " and " << columns;
  if (columns % format.getElements() != 0) // (C2)
    return emitError() << "a row of " << columns
                       << " elements is not a whole number of blocks of "
                       << format.getElements();
  return success();
}

/// Parses a built-in name, an alias or a whole `#bq.format`.
static FormatAttr parseFormat(AsmParser &parser) {
  SMLoc location = parser.getCurrentLocation();
  StringRef name;
  if (succeeded(parser.parseOptionalKeyword(&name)))
    return resolveFormatName(parser, location, name);
  FormatAttr format;
  return parser.parseAttribute(format) ? nullptr : format;
}

Type QuantizedType::parse(AsmParser &parser) {
  SMLoc location = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  if (parser.parseLess() ||
      parser.parseDimensionList(shape, /*allowDynamic=*/false,
                                /*withTrailingX=*/false) ||
      parser.parseComma())
    return nullptr;
  if (shape.size() != 2) {
    parser.emitError(location)
        << "expected 2 dimensions, but found " << shape.size();
    return nullptr;
  }
  FormatAttr format = parseFormat(parser);
  if (!format)
    return nullptr;
  bool packed = succeeded(parser.parseOptionalComma());
  if ((packed && parser.parseKeyword("packed")) || parser.parseGreater())
    return nullptr;
  return parser.getChecked<QuantizedType>(location, parser.getContext(),
                                          shape[0], shape[1], format, packed);
}

void QuantizedType::print(AsmPrinter &printer) const {
  printer << '<' << getRows() << 'x' << getColumns() << ", ";
  if (StringAttr name = getBuiltinName(getFormat()))
    printer << name.getValue();
  else
    printer.printAttribute(getFormat());
  printer << (getPacked() ? ", packed>" : ">");
}
