//===- SafetensorsModel.cpp - Finds the files of a model ------------------===//

#include "bq/Checkpoint/FileKind.h"
#include "bq/Checkpoint/Json.h"
#include "bq/Checkpoint/Safetensors.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

#include <map>
#include <set>

using namespace llvm;
using namespace mlir::bq;

static constexpr StringLiteral kExtension = ".safetensors";
static constexpr StringLiteral kIndexExtension = ".safetensors.index.json";

static std::string getPathIn(StringRef folder, const Twine &name) {
  SmallString<128> path = folder;
  sys::path::append(path, name);
  return std::string(path);
}

/// Leaves out hidden files, such as the `._NAME` that macOS puts in archives.
static std::vector<std::string> listFolder(StringRef folder, StringRef suffix) {
  std::vector<std::string> paths;
  std::error_code error;
  for (sys::fs::directory_iterator entry(folder, error), end;
       !error && entry != end; entry.increment(error)) {
    StringRef name = sys::path::filename(entry->path());
    if (name.ends_with_insensitive(suffix) && !name.starts_with("."))
      paths.push_back(entry->path());
  }
  sort(paths);
  return paths;
}

/// A hub cache has a snapshot for each revision, and names the current one.
static Expected<std::string> findSnapshot(StringRef folder) {
  std::string snapshots = getPathIn(folder, "snapshots");
  if (!sys::fs::is_directory(snapshots) ||
      !listFolder(folder, kExtension).empty())
    return folder.str();
  if (auto main = expectedToOptional(mapFile(getPathIn(folder, "refs/main")))) {
    StringRef revision = (*main)->getBuffer().trim();
    if (!sys::fs::is_directory(getPathIn(snapshots, revision)))
      return makeFileError(folder, "refs/main names the snapshot " +
                                       quoteName(revision) +
                                       ", which is missing");
    return getPathIn(snapshots, revision);
  }
  std::vector<std::string> all = listFolder(snapshots, "");
  if (all.size() == 1)
    return all.front();
  return makeFileError(folder, formatv("the cache has {0} snapshots and no "
                                       "refs/main; name one of them",
                                       all.size()));
}

static Error addFile(SafetensorsModel &model, StringRef path) {
  return SafetensorsFile::open(path).moveInto(model.files.emplace_back());
}

static Error addIndexedFiles(SafetensorsModel &model, StringRef path) {
  Expected<json::Object> index = readJsonObject(path);
  if (!index)
    return index.takeError();
  const json::Object *map = index->getObject("weight_map");
  if (!map)
    return makeFileError(path, "the index has no 'weight_map'");
  std::map<StringRef, std::set<StringRef>> shards;
  for (const auto &[name, shard] : *map)
    shards[shard.getAsString().value_or("")].insert(name);

  for (auto &[shard, names] : shards) {
    if (shard.empty() || any_of(shard, [](uint8_t c) { return c < ' '; }))
      return makeTensorError(path, *names.begin(), "its shard has no name");
    // An index comes with a download, and must not name the user's own files.
    if (shard.starts_with("/") || is_contained(split(shard, '/'), ".."))
      return makeFileError(path, "the shard " + quoteName(shard) +
                                     " is outside the folder");
    std::string shardPath = getPathIn(model.folder, shard);
    if (!sys::fs::exists(shardPath))
      return makeFileError(path, "the shard " + quoteName(shard) +
                                     " is missing; download it");
    if (Error error = addFile(model, shardPath))
      return error;
    for (const SafeTensor &tensor : model.files.back().tensors)
      names.erase(tensor.name);
    if (!names.empty())
      return makeTensorError(path, *names.begin(),
                             "it is not in its shard, " + quoteName(shard));
  }
  return Error::success();
}

/// Without an index, only their names show that shards are missing.
static Error checkShardCount(StringRef folder, ArrayRef<std::string> paths) {
  Regex numbered("-[0-9]+-of-([0-9]+)\\.safetensors$");
  for (StringRef path : paths) {
    SmallVector<StringRef, 2> matches;
    size_t count = 0;
    if (numbered.match(path, &matches) && to_integer(matches[1], count, 10) &&
        count > paths.size())
      return makeFileError(folder, formatv("shards are missing: the folder has "
                                           "{0} of {1}",
                                           paths.size(), count));
  }
  return Error::success();
}

/// Prefers what transformers loads, since a folder may hold other copies.
static Error addFolder(SafetensorsModel &model) {
  std::vector<std::string> indexes = listFolder(model.folder, kIndexExtension);
  std::vector<std::string> paths = listFolder(model.folder, kExtension);
  std::string usual = getPathIn(model.folder, "model" + kExtension);
  std::string usualIndex = getPathIn(model.folder, "model" + kIndexExtension);
  if (is_contained(paths, usual))
    return addFile(model, usual);
  if (is_contained(indexes, usualIndex))
    return addIndexedFiles(model, usualIndex);
  if (indexes.size() == 1)
    return addIndexedFiles(model, indexes.front());
  if (paths.empty())
    return makeFileError(model.folder, "the folder has no .safetensors file");
  if (Error error = checkShardCount(model.folder, paths))
    return error;
  for (StringRef path : paths)
    if (Error error = addFile(model, path))
      return error;
  return Error::success();
}

static Error addFiles(SafetensorsModel &model, StringRef path) {
  if (sys::fs::is_directory(path)) {
    if (Error error = findSnapshot(path).moveInto(model.folder))
      return error;
    return addFolder(model);
  }
  model.folder = sys::path::parent_path(path);
  return path.ends_with_insensitive(kIndexExtension)
             ? addIndexedFiles(model, path)
             : addFile(model, path);
}

Expected<SafetensorsModel> SafetensorsModel::open(StringRef path) {
  SafetensorsModel model;
  if (Error error = addFiles(model, path))
    return error;
  for (const SafetensorsFile &file : model.files)
    append_range(model.tensors, make_pointer_range(file.tensors));
  sort(model.tensors, [](const SafeTensor *a, const SafeTensor *b) {
    int order = StringRef(a->name).compare_numeric(b->name);
    return order != 0 ? order < 0 : a->path < b->path;
  });
  for (size_t i = 1; i < model.tensors.size(); ++i)
    if (model.tensors[i - 1]->name == model.tensors[i]->name)
      return model.tensors[i]->error("it is also in " +
                                     model.tensors[i - 1]->path);
  return model;
}

bool mlir::bq::isSafetensorsModel(StringRef path) {
  auto buffer = expectedToOptional(mapFile(path));
  FileKind kind =
      buffer ? identifyFile((*buffer)->getBuffer()) : FileKind::Unknown;
  if (kind == FileKind::Gguf || kind == FileKind::Safetensors)
    return kind == FileKind::Safetensors;
  return sys::fs::is_directory(path) ||
         path.ends_with_insensitive(kExtension) ||
         path.ends_with_insensitive(kIndexExtension);
}

std::vector<std::string> SafetensorsModel::listFiles() const {
  std::vector<std::string> paths = listFolder(folder, "config.json");
  append_range(paths, listFolder(folder, kIndexExtension.str()));
  for (const SafetensorsFile &file : files)
    paths.push_back(file.buffer->getBufferIdentifier().str());
  return paths;
}
