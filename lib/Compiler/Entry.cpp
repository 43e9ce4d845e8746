//===- Entry.cpp - A function as C sees it --------------------------------===//

#include "Entry.h"

#include "bq/Analysis/PackedLayout.h"
#include "bq/Compiler/Passes.h"
#include "bq/Conversion/CacheIdentity.h"
#include "bq/Dialect/BQ/IR/BQDialect.h"
#include "bq/Dialect/BQ/IR/BQTypes.h"
#include "bq/Target/GpuTarget.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace mlir::bq;

//===----------------------------------------------------------------------===//
// Parameters
//===----------------------------------------------------------------------===//

SmallVector<unsigned> Operand::getDynamicDims() const {
  SmallVector<unsigned> dims;
  for (auto [dim, size] : llvm::enumerate(shape))
    if (size == BQRT_DYNAMIC)
      dims.push_back(dim);
  return dims;
}

SmallVector<Parameter> Entry::getCallParameters() const {
  SmallVector<Parameter> parameters{{Parameter::Context}};
  for (unsigned index : llvm::seq(operands.size())) {
    bool byValue = isInput(index) && operands[index].isScalar;
    parameters.push_back(
        {byValue ? Parameter::Scalar : Parameter::Buffer, index});
    if (isInput(index))
      for (unsigned dim : operands[index].getDynamicDims())
        parameters.push_back({Parameter::Size, index, dim});
  }
  return parameters;
}

SmallVector<Parameter> Entry::getShapeQueryParameters() const {
  SmallVector<Parameter> parameters;
  SmallVector<Parameter> call = getCallParameters();
  for (Parameter parameter : llvm::drop_begin(call)) {
    const Operand &operand = operands[parameter.operand];
    if (!isInput(parameter.operand)) {
      if (!operand.shape.empty())
        parameters.push_back({Parameter::Shape, parameter.operand});
    } else if (parameter.kind == Parameter::Size || operand.isIntegerScalar()) {
      parameters.push_back(parameter);
    }
  }
  return parameters;
}

bool Entry::hasShapeQuery() const {
  return llvm::any_of(
      llvm::drop_begin(operands, numInputs),
      [](const Operand &result) { return !result.shape.empty(); });
}

bool bq::passesCaches(ArrayRef<Entry> entries) {
  return llvm::any_of(entries, [](const Entry &entry) {
    return llvm::any_of(entry.operands, std::mem_fn(&Operand::isCache));
  });
}

//===----------------------------------------------------------------------===//
// Types
//===----------------------------------------------------------------------===//

static std::optional<BQRTElementKind> getElementKind(Type type) {
  if (type.isF16() || type.isF32() || type.isF64())
    return BQRT_FLOAT;
  if (type.isBF16())
    return BQRT_BFLOAT;
  if (type.isInteger(1))
    return BQRT_BOOL;
  if (type.isIndex())
    return BQRT_SIGNED;
  if (type.isInteger() &&
      llvm::is_contained({8U, 16U, 32U, 64U}, type.getIntOrFloatBitWidth()))
    return type.isUnsignedInteger() ? BQRT_UNSIGNED : BQRT_SIGNED;
  return std::nullopt;
}

static std::optional<Operand> describeOperand(Type type) {
  if (auto quantized = dyn_cast<QuantizedType>(type)) {
    SmallVector<int64_t> shape{quantized.getRows(), quantized.getRowBytes()};
    if (quantized.getPacked())
      shape = {PackedLayout(quantized.getFormat()).getTotalBytes(quantized)};
    return Operand{BQRT_UNSIGNED, 1, shape, /*isScalar=*/false,
                   debugString(type)};
  }

  if (auto cache = dyn_cast<CacheType>(type))
    return Operand{
        BQRT_CACHE,        sizeof(BQRTCache *), {},
        /*isScalar=*/true, debugString(type),   getCacheIdentity(cache)};

  auto tensor = dyn_cast<RankedTensorType>(type);
  Type element = tensor ? tensor.getElementType() : type;
  std::optional<BQRTElementKind> kind = getElementKind(element);
  if (!kind || (tensor && tensor.getEncoding()))
    return std::nullopt;
  unsigned bytes = element.isIndex()
                       ? sizeof(int64_t)
                       : llvm::divideCeil(element.getIntOrFloatBitWidth(), 8);
  Operand operand{*kind, bytes, {}, /*isScalar=*/!tensor, debugString(type)};
  if (tensor)
    for (int64_t size : tensor.getShape())
      operand.shape.push_back(
          ShapedType::isDynamic(size) ? int64_t(BQRT_DYNAMIC) : size);
  return operand;
}

static FailureOr<Entry> describeEntry(func::FuncOp function, StringRef target) {
  Entry entry;
  entry.name = function.getName();
  entry.symbol = (kEntryPrefix + entry.name).str();
  entry.numInputs = function.getNumArguments();
  for (Type type : llvm::concat<const Type>(function.getArgumentTypes(),
                                            function.getResultTypes())) {
    auto quantized = dyn_cast<QuantizedType>(type);
    if (quantized && quantized.getPacked() && target == kReferenceTarget)
      return emitError(function.getLoc())
             << "cannot export '" << entry.name
             << "': the reference target has no packed layout for " << type;
    std::optional<Operand> operand = describeOperand(type);
    if (!operand)
      return emitError(function.getLoc())
             << "cannot export '" << entry.name << "': the C interface has no "
             << type << ", only ranked tensors, quantized tensors, caches and "
             << "scalars of C's types; make the function private";
    entry.operands.push_back(std::move(*operand));
  }
  return entry;
}

//===----------------------------------------------------------------------===//
// Names
//===----------------------------------------------------------------------===//

std::string LibraryInterface::getExportedName(const Twine &identifier) const {
  return (prefix + "_" + identifier).str();
}

std::string bq::sanitizeIdentifier(StringRef name) {
  std::string identifier = name.str();
  for (char &c : identifier)
    if (!llvm::isAlnum(c))
      c = '_';
  return identifier;
}

/// Gives each entry an identifier of its own. Names that are already valid
/// choose first, and the others get a number if they need one.
static void assignIdentifiers(MutableArrayRef<Entry> entries, bool isModel,
                              bool isForGpu) {
  // What Header.cpp declares.
  llvm::StringSet<> taken{
      "context", "create",       "destroy", "last_error", "library",
      "options", "parallel_for", "status",  "task",       "BQ_H",
#define BQRT_STATUS(name, meaning) #name,
#include "bq/Runtime/Status.def"
  };
  if (isForGpu)
    taken.insert("set_stream");
  if (passesCaches(entries))
    taken.insert_range(ArrayRef<StringRef>{"cache", "cache_destroy"});
  if (isModel) {
    taken.insert_range(ModelInterface::kTableFunctions);
    taken.insert_range(ModelInterface::kOtherFunctions);
    taken.insert_range(ModelInterface::kTypes);
  }
  auto claim = [&](Entry &entry, const std::string &identifier) {
    std::string query = identifier + kShapeQuerySuffix;
    if (taken.contains(identifier) || taken.contains(query))
      return;
    taken.insert(identifier);
    taken.insert(query);
    entry.identifier = identifier;
  };
  for (Entry &entry : entries)
    if (sanitizeIdentifier(entry.name) == entry.name)
      claim(entry, entry.name);
  for (Entry &entry : entries)
    for (unsigned number = 1; entry.identifier.empty(); ++number)
      claim(entry, sanitizeIdentifier(entry.name) +
                       (number == 1 ? "" : "_" + std::to_string(number)));
}

FailureOr<std::vector<Entry>> bq::describeEntries(ModuleOp module,
                                                  StringRef target) {
  std::vector<Entry> entries;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (!function.isPublic() || function.getName() == kInitializerName)
      continue;
    FailureOr<Entry> entry = describeEntry(function, target);
    if (failed(entry))
      return failure();
    entries.push_back(std::move(*entry));
  }
  if (entries.empty())
    return emitError(module.getLoc(), "the module has no public function");
  assignIdentifiers(entries, module->hasAttr(kModelAttrName),
                    GpuTarget::isGpuName(target));
  return entries;
}
