//===- ConfigPlaces.cpp - Finds a checkpoint's quantization config --------===//

#include "Conventions.h"

#include "bq/Checkpoint/Json.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <list>

using namespace mlir;
using namespace mlir::bq;
namespace json = llvm::json;

namespace {

/// Where a producer may keep its settings.
struct Place {
  StringLiteral file;
  /// Empty for the whole file.
  StringLiteral key;
  /// What it means if nothing names a method.
  StringLiteral method;
};

struct Settings {
  ConfigFile file;
  json::Object object;
  std::string method;
};

} // namespace

static constexpr StringLiteral kModelConfig = "config.json";

/// Of two that name the same method, the earlier one's keys count.
static constexpr Place kPlaces[] = {
    {"hf_quant_config.json", "", "modelopt"},
    {"quantize_config.json", "", "gptq"},
    {"quant_config.json", "", "gptq"},
    {kModelConfig, "quantization_config", ""},
    {kModelConfig, "compression_config", ""},
    {"rbln_config.json", "quantization", "rbln"}};

static std::string findMethod(Section config, StringRef otherwise) {
  // Keys that give away the configs from before `quant_method`.
  static constexpr std::pair<StringLiteral, StringLiteral> kMarks[] = {
      {"quant_algo", "modelopt"}, {"quantization", "modelopt"},
      {"q_group_size", "awq"},    {"load_in_4bit", "bitsandbytes"},
      {"kv_caches", "rbln"},      {"weights", "rbln"},
      {"precision", "rbln"}};
  if (config.find({"quant_method", "method"}))
    return config.getWord({"quant_method", "method"});
  for (auto [key, method] : kMarks)
    if (config.find(key))
      return method.str();
  return otherwise.str();
}

static llvm::Error readPlace(StringRef folder, const Place &place,
                             std::list<Settings> &found, Quantization &result) {
  SmallString<128> path = folder;
  llvm::sys::path::append(path, place.file);
  // A link whose blob is gone is an error, not a checkpoint without a config.
  if (!llvm::sys::fs::exists(path) && !llvm::sys::fs::is_symlink_file(path))
    return llvm::Error::success();
  llvm::Expected<json::Object> root = readJsonObject(path);
  if (!root)
    return root.takeError();
  ConfigFile file{std::string(path), ""};
  Section top(file, &*root), text = top.getSection({"text_config"});
  Section config = top;
  if (!place.key.empty())
    config = (top.find(place.key) ? top : text).getSection(place.key);
  if (place.file == kModelConfig)
    result.kvHeads = (text ? text : top).getInteger({"num_key_value_heads"}, 0);
  if (config)
    found.push_back(
        {file, *config.getObject(), findMethod(config, place.method)});
  return file.getError();
}

/// A side file may be left from another quantization, so the model's own config
/// decides the method.
static Settings &mergeSettings(std::list<Settings> &found) {
  auto own = llvm::find_if(found, [](const Settings &settings) {
    return llvm::sys::path::filename(settings.file.path) == kModelConfig;
  });
  std::string method = (own == found.end() ? found.front() : *own).method;
  found.remove_if(
      [&](const Settings &other) { return other.method != method; });
  for (Settings &other : llvm::drop_begin(found))
    for (auto &[key, value] : other.object)
      found.front().object.try_emplace(key, std::move(value));
  return found.front();
}

llvm::Expected<Quantization> Quantization::read(StringRef folder) {
  Quantization result;
  std::list<Settings> found;
  for (const Place &place : kPlaces)
    if (llvm::Error error = readPlace(folder, place, found, result))
      return error;
  if (found.empty()) {
    result.assumeNoConfig();
    return result;
  }

  Settings &settings = mergeSettings(found);
  result.method = settings.method;
  result.path = settings.file.path;
  result.readConvention({settings.file, &settings.object});
  if (llvm::Error error = settings.file.getError())
    return error;
  return result;
}
