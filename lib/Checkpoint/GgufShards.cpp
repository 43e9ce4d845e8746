//===- GgufShards.cpp - Finds the files of a split checkpoint -------------===//

#include "bq/Checkpoint/Gguf.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace mlir::bq;

static std::string getShardSuffix(uint64_t index, uint64_t count) {
  return formatv("-{0:D5}-of-{1:D5}.gguf", index + 1, count);
}

/// Returns the path of shard `index` of the checkpoint that `file` is part of.
static Expected<std::string> getShardPath(const GgufFile &file,
                                          uint64_t index) {
  const GgufSplit &split = file.getSplit();
  std::string suffix = getShardSuffix(split.index, split.count);
  StringRef stem = file.getPath();
  if (!stem.consume_back(suffix))
    return file.error(formatv("this is shard {0} of {1}, but the others cannot "
                              "be found unless its name ends in '{2}'",
                              split.index + 1, split.count, suffix));
  return (stem + getShardSuffix(index, split.count)).str();
}

static Error checkIsFirst(const GgufFile &file) {
  const GgufSplit &split = file.getSplit();
  if (split.index == 0)
    return Error::success();
  Expected<std::string> first = getShardPath(file, 0);
  if (!first)
    return first.takeError();
  return file.error(formatv("this is shard {0} of {1}; name the first, {2}",
                            split.index + 1, split.count, *first));
}

static Expected<GgufFile> openShard(const GgufFile &first, uint64_t index) {
  uint64_t count = first.getSplit().count;
  Expected<std::string> path = getShardPath(first, index);
  if (!path)
    return path.takeError();
  if (!sys::fs::exists(*path))
    return first.error(
        formatv("shard {0} of {1} is missing: {2}", index + 1, count, *path));
  Expected<GgufFile> shard = GgufFile::open(*path);
  if (!shard)
    return shard;
  const GgufSplit &split = shard->getSplit();
  if (split.index != index || split.count != count)
    return shard->error(formatv("this should be shard {0} of {1}, but its "
                                "header says {2} of {3}",
                                index + 1, count, split.index + 1,
                                split.count));
  return shard;
}

static Error checkTensorList(ArrayRef<GgufFile> shards) {
  DenseSet<StringRef> names;
  for (const GgufFile &shard : shards)
    for (const GgufTensor &tensor : shard.getTensors())
      if (!names.insert(tensor.name).second)
        return shard.error(tensor, "appears twice");
  std::optional<uint64_t> declared = shards.front().getSplit().tensors;
  if (shards.size() > 1 && declared && *declared != names.size())
    return shards.front().error(
        formatv("the shards hold {0} tensors, but split.tensors.count is {1}",
                names.size(), *declared));
  return Error::success();
}

Expected<std::vector<GgufFile>> mlir::bq::openGgufShards(StringRef path) {
  Expected<GgufFile> first = GgufFile::open(path);
  if (!first)
    return first.takeError();
  if (Error error = checkIsFirst(*first))
    return error;
  std::vector<GgufFile> shards;
  shards.push_back(std::move(*first));
  while (shards.size() < shards.front().getSplit().count) {
    Expected<GgufFile> shard = openShard(shards.front(), shards.size());
    if (!shard)
      return shard.takeError();
    shards.push_back(std::move(*shard));
  }
  if (Error error = checkTensorList(shards))
    return error;
  return shards;
}
