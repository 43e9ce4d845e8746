//===- WeightSources.cpp - Checks bq.weight ops against their files -------===//
//
// IR holds only offsets, so IR that outlived its checkpoint would otherwise
// compile without complaint and compute nonsense.
//
//===----------------------------------------------------------------------===//

#include "bq/Checkpoint/FileKind.h"
#include "bq/Checkpoint/Gguf.h"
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

/// Says how `tensor` differs from what `weight` expects at its offset.
static std::optional<std::string> findMismatch(WeightOp weight,
                                               const GgufTensor *tensor) {
  if (!tensor)
    return formatv("no tensor starts at offset {0}", weight.getOffset());
  std::string name = quoteName(tensor->name);
  if (tensor->offset != weight.getOffset())
    return formatv("{0} starts at offset {1}, not {2}", name, tensor->offset,
                   weight.getOffset());
  QuantizedType type = weight.getType();
  if (tensor->rows != type.getRows() || tensor->columns != type.getColumns())
    return formatv("{0} is {1}x{2}, not {3}x{4}", name, tensor->rows,
                   tensor->columns, type.getRows(), type.getColumns());
  const auto &builtin = FormatRegistry::getBuiltin(weight.getContext());
  const NamedFormat *stored = builtin.findGgufType(tensor->type);
  if (stored && !canRead(type.getFormat(), stored->format, builtin))
    return formatv("{0} has another format, {1}", name,
                   stored->name.getValue());
  return std::nullopt;
}

static LogicalResult verifyInGguf(StringRef path, ArrayRef<WeightOp> weights) {
  llvm::Expected<GgufFile> file = GgufFile::open(path);
  if (!file)
    return emitWeightError(weights.front()) << toString(file.takeError());
  DenseMap<StringRef, const GgufTensor *> byName;
  DenseMap<uint64_t, const GgufTensor *> byOffset;
  for (const GgufTensor &tensor : file->getTensors()) {
    byName[tensor.name] = &tensor;
    if (tensor.room != 0)
      byOffset[tensor.offset] = &tensor;
  }

  for (WeightOp weight : weights) {
    // Hand-written IR may call a weight anything.
    const GgufTensor *tensor =
        byName.lookup_or(weight.getName(), byOffset.lookup(weight.getOffset()));
    if (std::optional<std::string> mismatch = findMismatch(weight, tensor))
      return emitWeightError(weight)
             << path << ": " << *mismatch
             << "; if the file changed, import it again";
    FormatAttr format = weight.getType().getFormat();
    if (llvm::Error error =
            file->checkBlocks(*tensor, format.getElements(), format.getBytes()))
      return emitWeightError(weight) << toString(std::move(error));
  }
  return success();
}

static LogicalResult verifyInFile(StringRef path, ArrayRef<WeightOp> weights) {
  auto buffer = mapFile(path);
  if (!buffer)
    return emitWeightError(weights.front())
           << path << ": " << toString(buffer.takeError());
  StringRef contents = (*buffer)->getBuffer();
  if (isCheckpoint(path) && identifyFile(contents) != FileKind::Safetensors)
    return verifyInGguf(path, weights);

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
