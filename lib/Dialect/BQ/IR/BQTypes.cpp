//===- BQTypes.cpp - Quantized tensors and caches -------------------------===//

#include "bq/Dialect/BQ/IR/BQTypes.h"

#include "FormatSyntax.h"
#include "bq/Dialect/BQ/IR/BQDialect.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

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

QuantizedType QuantizedType::withFormat(FormatAttr format) const {
  return get(getContext(), getRows(), getColumns(), format, getPacked(),
             getExperts());
}

bool QuantizedType::isValidShape(int64_t rows, int64_t columns) {
  return std::min(rows, columns) >= 1 && std::max(rows, columns) <= INT32_MAX &&
         rows * columns <= int64_t(1) << 40;
}

LogicalResult
QuantizedType::verify(function_ref<InFlightDiagnostic()> emitError,
                      int64_t rows, int64_t columns, FormatAttr format, bool,
                      int64_t) {
  if (!isValidShape(rows, columns)) // (C1)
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

static void printFormat(AsmPrinter &printer, FormatAttr format) {
  if (StringAttr name = getBuiltinName(format))
    printer << name.getValue();
  else
    printer.printAttribute(format);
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
  printFormat(printer, getFormat());
  printer << (getPacked() ? ", packed>" : ">");
}

//===----------------------------------------------------------------------===//
// Caches
//===----------------------------------------------------------------------===//

int64_t StorageAttr::getPaddedSize() const {
  return int64_t(
      llvm::alignTo(getSize(), std::lcm(getFormat().getElements(), 32)));
}

float StorageAttr::getScaledLimit() const {
  ExprAttr value = getFormat().getValue();
  if (value.getKind() != ExprKind::FromBits || !value.getBitsType().isFloat(8))
    return 1;
  return APFloat::getLargest(
             cast<FloatType>(value.getBitsType()).getFloatSemantics())
      .convertToFloat();
}

static LogicalResult verifyStorage(function_ref<InFlightDiagnostic()> emitError,
                                   StringRef name, StorageAttr storage) {
  if (storage.getSize() < 1 || storage.getSize() > StorageAttr::kMaxSize ||
      storage.getPaddedSize() > StorageAttr::kMaxSize) // (C1)
    return emitError() << "a head has 1 to " << StorageAttr::kMaxSize
                       << " elements after padding, but these " << name
                       << " have " << storage.getSize() << ", in blocks of "
                       << storage.getFormat().getElements();
  if (!storage.getFormat().hasEncoder()) // (C2)
    return emitError() << "a cache cannot store " << name << " as "
                       << storage.getFormat() << ", which declares no encoder";
  return success();
}

LogicalResult CacheType::verify(function_ref<InFlightDiagnostic()> emitError,
                                int64_t heads, StorageAttr keys,
                                StorageAttr values, int64_t page,
                                int64_t window) {
  if (heads < 1 || heads > kMaxHeads) // (C1)
    return emitError() << "there may be 1 to " << kMaxHeads
                       << " heads of keys and values, not " << heads;
  if (page % kPanelTokens != 0) // (C3)
    return emitError() << "a page is a multiple of " << kPanelTokens
                       << " tokens, not " << page;
  if (std::max(page, window) > kMaxTokens) // (C3)
    return emitError() << "a page or a window has at most 2^30 tokens, not "
                       << std::max(page, window);
  return success(succeeded(verifyStorage(emitError, "keys", keys)) &&
                 succeeded(verifyStorage(emitError, "values", values)));
}

static StorageAttr parseStorage(AsmParser &parser, StringRef name) {
  int64_t size = 0;
  if (parser.parseComma() || parser.parseKeyword(name) || parser.parseEqual() ||
      parser.parseDecimalInteger(size) || parser.parseXInDimensionList())
    return nullptr;
  FormatAttr format = parseFormat(parser);
  if (!format)
    return nullptr;
  return StorageAttr::get(parser.getContext(), size, format,
                          succeeded(parser.parseOptionalKeyword("scaled")));
}

static ParseResult parseLayout(AsmParser &parser, int64_t &page,
                               int64_t &window) {
  SMLoc location = parser.getCurrentLocation();
  StringRef name;
  int64_t tokens = 0;
  if (parser.parseKeyword(&name) || parser.parseEqual() ||
      parser.parseInteger(tokens))
    return failure();
  if ((name != "paged" && name != "window") || tokens < 1)
    return parser.emitError(location)
           << "a layout is 'paged' or 'window' with a positive number of "
              "tokens, not '"
           << name << "' with " << tokens;
  (name == "paged" ? page : window) = tokens;
  return success();
}

Type CacheType::parse(AsmParser &parser) {
  SMLoc location = parser.getCurrentLocation();
  int64_t heads = 0, page = 0, window = 0;
  if (parser.parseLess() || parser.parseInteger(heads))
    return nullptr;
  StorageAttr keys = parseStorage(parser, "keys");
  StorageAttr values = keys ? parseStorage(parser, "values") : nullptr;
  if (!values ||
      (succeeded(parser.parseOptionalComma()) &&
       parseLayout(parser, page, window)) ||
      parser.parseGreater())
    return nullptr;
  return parser.getChecked<CacheType>(location, parser.getContext(), heads,
                                      keys, values, page, window);
}

static void printStorage(AsmPrinter &printer, StringRef name,
                         StorageAttr storage) {
  printer << ", " << name << " = " << storage.getSize() << " x ";
  printFormat(printer, storage.getFormat());
  printer << (storage.getScaled() ? " scaled" : "");
}

void CacheType::print(AsmPrinter &printer) const {
  printer << '<' << getHeads();
  printStorage(printer, "keys", getKeys());
  printStorage(printer, "values", getValues());
  if (getPage())
    printer << ", paged = " << getPage();
  if (getWindow())
    printer << ", window = " << getWindow();
  printer << '>';
}
