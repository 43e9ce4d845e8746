//===- WeightSources.cpp - Checks bq.weight ops against their files -------===//
//
// IR holds only offsets, so IR that outlived its checkpoint would otherwise
// compile without complaint and compute nonsense.
//
//===----------------------------------------------------------------------===//

#include "bq/Checkpoint/FileKind.h"
#include "bq/Checkpoint/Gguf.h"
#include "bq/Checkpoint/Safetensors.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "bq/Import/Import.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::bq;
using llvm::formatv;

static InFlightDiagnostic emitWeightError(WeightOp weight) {
  return emitError(weight.getLoc())
         << "weight " << quoteName(weight.getName()) << ": ";
}

/// A user's own declaration may read any type with blocks of the same size.
static bool canRead(FormatAttr format, FormatAttr stored,
                    const FormatRegistry &builtin) {
  if (builtin.findFormat(format))
    return format == stored;
  return format.getElements() == stored.getElements() &&
         format.getBytes() == stored.getBytes();
}

static std::optional<std::string> compareTypes(WeightOp weight,
                                               const GgufTensor &tensor) {
  QuantizedType type = weight.getType();
  if (tensor.rows != type.getRows() || tensor.columns != type.getColumns())
    return formatv("is {0}x{1}, not {2}x{3}", tensor.rows, tensor.columns,
                   type.getRows(), type.getColumns());
  const auto &builtin = FormatRegistry::getBuiltin(weight.getContext());
  const NamedFormat *stored = builtin.findGgufType(tensor.type);
  if (stored && !canRead(type.getFormat(), stored->format, builtin))
    return formatv("has another format, {0}", stored->name.getValue());
  return std::nullopt;
}

/// A tensor's type says little of the codes that are packed in it, and only a
/// true matrix is always read in its own shape.
static std::optional<std::string> compareTypes(WeightOp weight,
                                               const SafeTensor &tensor) {
  QuantizedType type = weight.getType();
  const auto &builtin = FormatRegistry::getBuiltin(weight.getContext());
  const NamedFormat *stored = builtin.findName(tensor.dtype);
  FormatAttr format = type.getFormat();
  bool isPlain = format.getElements() == 1 && builtin.findFormat(format);
  bool isMatrix = tensor.shape.size() == 2 && tensor.getRows() > 1 &&
                  tensor.getColumns() > 1 && type.getColumns() > 1;
  if (int64_t(tensor.data.size()) == type.getRows() * type.getRowBytes() &&
      (!isMatrix || tensor.getRows() == type.getRows()) &&
      (!isPlain || !stored || stored->format == format))
    return std::nullopt;
  return formatv("has another type, {0}", tensor.describeType());
}

static bool hasBytes(const GgufTensor &tensor) { return tensor.room != 0; }
static bool hasBytes(const SafeTensor &tensor) { return !tensor.data.empty(); }

/// Says how `tensor` differs from what `weight` expects at its offset.
template <typename Tensor>
static std::optional<std::string> findMismatch(WeightOp weight,
                                               const Tensor *tensor) {
  if (!tensor)
    return formatv("no tensor starts at offset {0}", weight.getOffset());
  std::string name = quoteName(tensor->name);
  if (tensor->offset != weight.getOffset())
    return formatv("{0} starts at offset {1}, not {2}", name, tensor->offset,
                   weight.getOffset());
  if (std::optional<std::string> difference = compareTypes(weight, *tensor))
    return name + " " + *difference;
  return std::nullopt;
}

template <typename Tensor>
static LogicalResult
verifyAmong(ArrayRef<Tensor> tensors, ArrayRef<WeightOp> weights,
            function_ref<llvm::Error(const Tensor &, FormatAttr)> check = {}) {
  DenseMap<StringRef, const Tensor *> byName;
  DenseMap<uint64_t, const Tensor *> byOffset;
  for (const Tensor &tensor : tensors) {
    byName[tensor.name] = &tensor;
    if (hasBytes(tensor))
      byOffset[tensor.offset] = &tensor;
  }

  for (WeightOp weight : weights) {
    // Hand-written IR may call a weight anything.
    const Tensor *tensor =
        byName.lookup_or(weight.getName(), byOffset.lookup(weight.getOffset()));
    if (std::optional<std::string> mismatch = findMismatch(weight, tensor))
      return emitWeightError(weight)
             << weight.getFile() << ": " << *mismatch
             << "; if the file changed, import it again";
    if (check)
      if (llvm::Error error = check(*tensor, weight.getType().getFormat()))
        return emitWeightError(weight) << toString(std::move(error));
  }
  return success();
}

static LogicalResult verifyInGguf(StringRef path, ArrayRef<WeightOp> weights) {
  llvm::Expected<GgufFile> file = GgufFile::open(path);
  if (!file)
    return emitWeightError(weights.front()) << toString(file.takeError());
  return verifyAmong<GgufTensor>(
      file->getTensors(), weights,
      [&](const GgufTensor &tensor, FormatAttr format) {
        return file->checkBlocks(tensor, format.getElements(),
                                 format.getBytes());
      });
}

static LogicalResult verifyInSafetensors(StringRef path,
                                         ArrayRef<WeightOp> weights) {
  llvm::Expected<SafetensorsFile> file = SafetensorsFile::open(path);
  if (!file)
    return emitWeightError(weights.front()) << toString(file.takeError());
  return verifyAmong<SafeTensor>(file->tensors, weights);
}

static LogicalResult verifyInFile(StringRef path, ArrayRef<WeightOp> weights) {
  auto buffer = mapFile(path);
  if (!buffer)
    return emitWeightError(weights.front())
           << path << ": " << toString(buffer.takeError());
  if (isSafetensorsModel(path))
    return verifyInSafetensors(path, weights);
  if (isCheckpoint(path))
    return verifyInGguf(path, weights);

  StringRef contents = (*buffer)->getBuffer();
  for (WeightOp weight : weights) {
    QuantizedType type = weight.getType();
    uint64_t bytes = type.getRows() * type.getRowBytes();
    if (contents.substr(weight.getOffset()).size() < bytes)
      return emitWeightError(weight)
             << path << ": the file has " << contents.size()
             << " bytes, too few for " << bytes << " at offset "
             << weight.getOffset();
  }
  return success();
}

LogicalResult bq::verifyWeightSources(ModuleOp module) {
  llvm::MapVector<StringRef, SmallVector<WeightOp>> byFile;
  module.walk([&](WeightOp op) { byFile[op.getFile()].push_back(op); });
  return success(llvm::all_of(byFile, [](const auto &entry) {
    return succeeded(verifyInFile(entry.first, entry.second));
  }));
}
