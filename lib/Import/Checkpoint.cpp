//===- Checkpoint.cpp - The weights and KV scales of a model --------------===//

#include "bq/Import/Checkpoint.h"

#include "SafetensorsWeights.h"
#include "bq/Checkpoint/FileKind.h"
#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "bq/Import/Import.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace mlir::bq;
using llvm::Error;

static Error addGgufWeights(ArrayRef<GgufFile> shards,
                            const FormatRegistry &formats,
                            Checkpoint &checkpoint) {
  checkpoint.kind = "GGUF";
  for (const GgufFile &file : shards) {
    for (const GgufTensor &tensor : file.getTensors()) {
      auto weight = std::make_unique<PlainWeight>();
      weight->name = tensor.name;
      weight->file = file.getPath();
      weight->rows = tensor.rows;
      weight->columns = tensor.columns;
      weight->offset = tensor.offset;
      weight->storage = "type " + llvm::utostr(tensor.type);
      weight->bytes = tensor.room;
      if (const NamedFormat *named = formats.findGgufType(tensor.type)) {
        FormatAttr format = weight->format = named->format;
        if (Error error = file.checkBlocks(tensor, format.getElements(),
                                           format.getBytes()))
          return error;
        weight->storage = named->name.str();
        weight->bytes = tensor.rows * (tensor.columns / format.getElements()) *
                        format.getBytes();
      }
      checkpoint.weights.push_back(std::move(weight));
    }
  }
  return Error::success();
}

/// Makes each character outside `[A-Za-z0-9]` an underscore.
static std::string toIdentifier(StringRef name) {
  std::string identifier;
  for (char byte : name) {
    bool continuesCharacter = (byte & 0xC0) == 0x80;
    if (!continuesCharacter)
      identifier += llvm::isAlnum(byte) ? byte : '_';
  }
  return identifier;
}

/// The first name to want an identifier keeps it. Later ones add `_2`, `_3` and
/// so on, skipping what any other is called.
void Checkpoint::assignIdentifiers() {
  llvm::StringMap<uint64_t> lastSuffix;
  SmallVector<std::string *> collided;
  auto add = [&](StringRef name) {
    auto [entry, isNew] = identifiers.try_emplace(name, toIdentifier(name));
    if (isNew && !lastSuffix.try_emplace(entry->second, 1).second)
      collided.push_back(&entry->second);
  };
  for (const auto &weight : weights)
    add(weight->name);
  for (const KVScales &scales : kvScales)
    add(scales.module);
  for (std::string *identifier : collided) {
    std::string stem = *identifier;
    do
      *identifier = stem + "_" + llvm::utostr(++lastSuffix[stem]);
    while (!lastSuffix.try_emplace(*identifier, 1).second);
  }
}

/// Finds the 3 of `model.layers.3.mlp.experts.7.weight`.
static std::optional<uint64_t> findLayer(StringRef name) {
  static constexpr StringLiteral kLists[] = {"layers", "layer",  "blk",
                                             "block",  "blocks", "h"};
  StringRef previous;
  for (StringRef segment : llvm::split(name, '.')) {
    uint64_t layer = 0;
    if (llvm::is_contained(kLists, std::exchange(previous, segment)) &&
        llvm::to_integer(segment, layer, 10))
      return layer;
  }
  return std::nullopt;
}

Error Checkpoint::select(StringRef path, const ImportOptions &options) {
  const std::string &pattern = options.tensors;
  llvm::Regex regex(pattern);
  if (std::string cause; !pattern.empty() && !regex.isValid(cause))
    return makeFileError(path, "--tensors='" + pattern +
                                   "' is not a regular expression: " + cause);
  auto isKept = [&](StringRef name) {
    std::optional<uint64_t> layer = findLayer(name);
    return (!options.layers || !layer || *layer < *options.layers) &&
           (pattern.empty() || regex.match(name));
  };
  std::string first =
      weights.empty() ? kvScales.front().module : weights.front()->name;
  llvm::erase_if(weights, [&](auto &weight) { return !isKept(weight->name); });
  llvm::erase_if(kvScales, [&](const KVScales &scales) {
    return !isKept(scales.module) &&
           !(scales.keys &&
             (isKept(scales.keys->name) || isKept(scales.values->name)));
  });
  if (!weights.empty() || !kvScales.empty())
    return Error::success();
  std::string flags = pattern.empty() ? "" : " --tensors='" + pattern + "'";
  if (options.layers)
    flags += " --layers=" + llvm::utostr(*options.layers);
  return makeFileError(path, flags.substr(1) +
                                 " matches no tensor; the first is called " +
                                 quoteName(first));
}

FailureOr<Checkpoint> Checkpoint::open(MLIRContext *context, StringRef path,
                                       const ImportOptions &options) {
  FailureOr<FormatRegistry> formats = loadFormats(context, options.formatFiles);
  if (failed(formats))
    return failure();
  Checkpoint result;
  auto read = [&]() -> Error {
    if (isSafetensorsModel(path)) {
      if (Error error = SafetensorsModel::open(path).moveInto(result.model))
        return error;
      return addSafetensorsWeights(context, result.model, *formats, result);
    }
    if (Error error = openGgufShards(path).moveInto(result.shards))
      return error;
    return addGgufWeights(result.shards, *formats, result);
  };
  if (failed(reportFileError(context, read())))
    return failure();
  if (result.weights.empty() && result.kvScales.empty())
    return reportFileError(context,
                           makeFileError(path, "the file holds no tensors"));
  result.assignIdentifiers();
  if (failed(reportFileError(context, result.select(path, options))))
    return failure();
  return result;
}

LogicalResult Checkpoint::prepareToEmit(MLIRContext *context) {
  // A user who selected nothing else is told why there is nothing to emit.
  auto isBuffer = [](const auto &weight) { return weight->isBuffer; };
  if (!kvScales.empty() || !llvm::all_of(weights, isBuffer))
    llvm::erase_if(weights, isBuffer);
  for (const auto &weight : weights) {
    if (failed(weight->verify(context)))
      return failure();
    weightsByName[weight->name] = weight.get();
  }
  return success();
}

std::string Checkpoint::getSibling(StringRef name) const {
  SmallString<128> path(model.folder);
  llvm::sys::path::append(path, name);
  return std::string(path);
}

const KVScales *Checkpoint::findKVScales(StringRef module) const {
  auto found = llvm::find_if(kvScales, [&](const KVScales &scales) {
    return scales.module == module;
  });
  return found == kvScales.end() ? nullptr : &*found;
}

bool bq::isCheckpoint(StringRef path) {
  if (path.ends_with_insensitive(".gguf") || isSafetensorsModel(path))
    return true;
  auto buffer = llvm::expectedToOptional(mapFile(path));
  return buffer && identifyFile((*buffer)->getBuffer()) != FileKind::Unknown;
}
