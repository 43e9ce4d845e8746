//===- Json.cpp - JSON from files that anyone wrote -----------------------===//

#include "bq/Checkpoint/Json.h"

#include "bq/Checkpoint/Errors.h"
#include "bq/Checkpoint/FileKind.h"
#include "bq/Checkpoint/Limits.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace mlir::bq;

/// llvm::json recurses. Real configs nest fewer than ten deep.
static constexpr int kMaxDepth = 100;
/// A parsed value takes up to 100 bytes. An index has one for each tensor.
static constexpr uint64_t kMaxValues = 2 * kMaxTensors;

/// Calls `visit(position, depth)` for each character outside the strings.
static Error scan(StringRef text, function_ref<void(size_t, int)> visit) {
  int depth = 0;
  bool isInString = false;
  for (size_t at = 0; at < text.size(); ++at) {
    char c = text[at];
    if (c == '"') {
      isInString = !isInString;
    } else if (isInString) {
      at += c == '\\';
    } else {
      depth += (c == '{' || c == '[') - (c == '}' || c == ']');
      if (depth > kMaxDepth)
        return createStringError(
            formatv("the JSON nests more than {0} deep", kMaxDepth));
      visit(at, depth);
    }
  }
  return Error::success();
}

static Expected<json::Object> parseStrictly(StringRef text) {
  uint64_t values = 0;
  if (Error error = scan(text, [&](size_t at, int) {
        values += StringRef(",[{").contains(text[at]);
      }))
    return error;
  if (values > kMaxValues)
    return createStringError(
        formatv("the JSON has more values than the limit of {0}", kMaxValues));
  Expected<json::Value> value = json::parse(text);
  if (!value)
    return createStringError("invalid JSON: " + toString(value.takeError()));
  if (json::Object *object = value->getAsObject())
    return std::move(*object);
  return createStringError("the JSON is not an object");
}

Expected<json::Object> mlir::bq::parseJsonObject(StringRef text) {
  text.consume_front("\xEF\xBB\xBF");
  std::string strict;
  size_t copied = 0;
  auto replaceNonFinite = [&](size_t at, int) {
    for (StringRef word : {"NaN", "Infinity", "-Infinity"}) {
      if (at < copied || !text.substr(at).starts_with(word))
        continue;
      strict.append(text.slice(copied, at)).append("null");
      copied = at + word.size();
    }
  };
  if (Error error = scan(text, replaceNonFinite))
    return error;
  return parseStrictly(strict.append(text.substr(copied)));
}

Expected<json::Object> mlir::bq::readJsonObject(StringRef path) {
  Expected<std::unique_ptr<MemoryBuffer>> buffer = mapFile(path);
  if (!buffer)
    return makeFileError(path, toString(buffer.takeError()));
  StringRef text = (*buffer)->getBuffer();
  if (std::optional<StringRef> cause = explainForeignFile(text))
    return makeFileError(path, *cause);
  if (text.size() > kMaxMetadataBytes)
    return makeFileError(path,
                         formatv("the file has {0} bytes, and the limit is {1}",
                                 text.size(), kMaxMetadataBytes));
  Expected<json::Object> object = parseJsonObject(text);
  if (!object)
    return makeFileError(path, toString(object.takeError()));
  return object;
}

Error mlir::bq::forEachJsonMember(
    StringRef text, function_ref<Error(StringRef, const json::Value &)> visit) {
  text = text.trim();
  if (!text.consume_front("{") || !text.consume_back("}"))
    return createStringError("the JSON is not an object");
  std::vector<size_t> ends;
  if (Error error = scan(text, [&](size_t at, int depth) {
        if (depth == 0 && text[at] == ',' && ends.size() < kMaxValues)
          ends.push_back(at);
      }))
    return error;
  ends.push_back(text.size());

  size_t start = 0;
  for (size_t end : ends) {
    StringRef member = text.slice(std::exchange(start, end + 1), end);
    Expected<json::Object> object = parseStrictly(("{" + member + "}").str());
    if (!object)
      return createStringError("the entry " + quoteName(member) + ": " +
                               toString(object.takeError()));
    for (const auto &[key, value] : *object)
      if (Error error = visit(key, value))
        return error;
  }
  return Error::success();
}
