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

SmallVector<int64_t, 3> QuantizedType::getShape() const {
  if (getExperts())
    return {getExperts(), getMatrixRows(), getColumns()};
  return {getRows(), getColumns()};
}

int64_t QuantizedType::getRowBytes() const {
  return getColumns() / getFormat().getElements() * getFormat().getBytes();
}

QuantizedType QuantizedType::withPacking(bool packed) const {
  return get(getContext(), getRows(), getColumns(), getFormat(), packed,
             getExperts());
}

LogicalResult
QuantizedType::verify(function_ref<InFlightDiagnostic()> emitError,
                      int64_t rows, int64_t columns, FormatAttr format, bool,
                      int64_t) {
  if (std::min(rows, columns) < 1 || std::max(rows, columns) > INT32_MAX ||
      rows * columns > int64_t(1) << 40) // (C1)
    return emitError() << "a tensor has 1 to 2^31 - 1 rows and columns and at "
                          "most 2^40 elements, but this one has "
                       << rows << " rows of " << columns;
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
  if (shape.size() != 2 && shape.size() != 3) {
    parser.emitError(location)
        << "expected 2 or 3 dimensions, but found " << shape.size();
    return nullptr;
  }
  FormatAttr format = parseFormat(parser);
  if (!format)
    return nullptr;
  bool packed = succeeded(parser.parseOptionalComma());
  if ((packed && parser.parseKeyword("packed")) || parser.parseGreater())
    return nullptr;
  int64_t rows = shape[0], experts = shape.size() == 3 ? shape[0] : 0;
  if (experts && llvm::MulOverflow(experts, shape[1], rows))
    rows = INT64_MAX;
  return parser.getChecked<QuantizedType>(location, parser.getContext(), rows,
                                          shape.back(), format, packed,
                                          experts);
}

void QuantizedType::print(AsmPrinter &printer) const {
  printer << '<';
  printer.printDimensionList(getShape());
  printer << ", ";
  if (StringAttr name = getBuiltinName(getFormat()))
    printer << name.getValue();
  else
    printer.printAttribute(getFormat());
  printer << (getPacked() ? ", packed>" : ">");
}
