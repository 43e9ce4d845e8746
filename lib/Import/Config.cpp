//===- Config.cpp - Reads the settings of a checkpoint --------------------===//

#include "Config.h"

#include "bq/Checkpoint/Errors.h"
#include "bq/Checkpoint/FileKind.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::bq;
namespace json = llvm::json;

llvm::Error ConfigFile::getError() const {
  return fault.empty() ? llvm::Error::success() : makeFileError(path, fault);
}

const json::Value *Section::find(Keys keys) const {
  for (StringRef key : keys)
    if (const json::Value *value = object ? object->get(key) : nullptr)
      if (!value->getAsNull())
        return value;
  return nullptr;
}

void Section::fail(const Twine &cause) const {
  if (file->fault.empty())
    file->fault = cause.str();
}

StringRef Section::findKey(Keys keys) const {
  const StringRef *key =
      llvm::find_if(keys, [&](StringRef key) { return find(key); });
  return key == keys.end() ? keys.front() : *key;
}

static std::string abbreviate(const json::Value &value) {
  return llvm::formatv("{0}", value).str().substr(0, 80);
}

void Section::failType(Keys keys, StringRef expected) const {
  fail(quoteName(findKey(keys)) + " must be " + expected + ", but is " +
       abbreviate(*find(keys)));
}

void Section::failUnsupported(StringRef key) const {
  fail("the option " + quoteName(key) + " = " + abbreviate(*find(key)) +
       " is not implemented");
}

Section Section::getSection(Keys keys) const {
  const json::Value *value = find(keys);
  if (value && !value->getAsObject())
    failType(keys, "an object");
  return {*file, value ? value->getAsObject() : nullptr};
}

bool Section::getBool(Keys keys, bool otherwise) const {
  const json::Value *value = find(keys);
  if (value && !value->getAsBoolean())
    failType(keys, "true or false");
  return value ? value->getAsBoolean().value_or(otherwise) : otherwise;
}

int64_t Section::getInteger(Keys keys, int64_t otherwise) const {
  const json::Value *value = find(keys);
  if (value && !value->getAsInteger())
    failType(keys, "an integer");
  return value ? value->getAsInteger().value_or(otherwise) : otherwise;
}

double Section::getNumber(Keys keys, double otherwise) const {
  const json::Value *value = find(keys);
  if (!value)
    return otherwise;
  if (std::isfinite(value->getAsNumber().value_or(NAN)))
    return *value->getAsNumber();
  failType(keys, "a number");
  return otherwise;
}

double Section::getPositive(Keys keys, double otherwise) const {
  double number = getNumber(keys, otherwise);
  if (number > 0 || !find(keys))
    return number;
  failType(keys, "positive");
  return otherwise;
}

std::string Section::getWord(Keys keys, StringRef otherwise) const {
  const json::Value *value = find(keys);
  if (value && !value->getAsString())
    failType(keys, "a string");
  return (value ? value->getAsString().value_or(otherwise) : otherwise).lower();
}

/// The elements of a list, or else the value itself.
static ArrayRef<json::Value> asList(const json::Value *value) {
  if (const json::Array *array = value ? value->getAsArray() : nullptr)
    return {array->data(), array->size()};
  return {value, value ? 1u : 0u};
}

SmallVector<int64_t> Section::getIntegers(Keys keys) const {
  SmallVector<int64_t> integers;
  for (const json::Value &element : asList(find(keys))) {
    if (std::optional<int64_t> integer = element.getAsInteger())
      integers.push_back(*integer);
    else
      failType(keys, "a list of integers");
  }
  return integers;
}

SmallVector<StringRef> Section::getStrings(Keys keys) const {
  SmallVector<StringRef> strings;
  for (const json::Value &element : asList(find(keys))) {
    if (std::optional<StringRef> string = element.getAsString())
      strings.push_back(*string);
    else
      failType(keys, "a list of strings");
  }
  return strings;
}

std::optional<std::array<int64_t, 2>> Section::getBlock(Keys keys) const {
  const json::Value *value = find(keys);
  if (!value)
    return std::nullopt;
  std::array<int64_t, 2> block{};
  if (std::optional<StringRef> text = value->getAsString()) {
    llvm::to_integer(text->split('x').first, block[0], 10);
    llvm::to_integer(text->split('x').second, block[1], 10);
  } else if (asList(value).size() == block.size()) {
    for (auto [size, element] : llvm::zip_equal(block, asList(value)))
      size = element.getAsInteger().value_or(0);
  }
  if (block[0] < 1 || block[1] < 1)
    failType(keys, "two positive sizes");
  return block;
}

/// The offset at which each string of some JSON, with its quotes, first comes.
static DenseMap<StringRef, size_t> locateStrings(StringRef text) {
  DenseMap<StringRef, size_t> offsets;
  for (size_t begin = text.find('"'); begin < text.size();) {
    size_t end = begin + 1;
    while (end < text.size() && text[end] != '"')
      end += text[end] == '\\' ? 2 : 1;
    offsets.try_emplace(text.slice(begin, end + 1), begin);
    begin = text.find('"', end + 1);
  }
  return offsets;
}

static std::string toJsonString(StringRef text) {
  return llvm::formatv("{0}", json::Value(text));
}

SmallVector<StringRef> Section::getKeysInOrder(StringRef key) const {
  Section members = getSection(key);
  if (!members)
    return {};
  // llvm::json forgets the order, so it is taken from the text.
  auto buffer = llvm::expectedToOptional(mapFile(file->path));
  StringRef text = buffer ? (*buffer)->getBuffer() : "";
  DenseMap<StringRef, size_t> offsets =
      locateStrings(text.substr(text.find(toJsonString(key))));
  SmallVector<std::pair<size_t, StringRef>> places;
  for (StringRef name : llvm::make_first_range(*members.object))
    places.emplace_back(offsets.lookup_or(toJsonString(name), text.size()),
                        name);
  llvm::sort(places);
  return llvm::to_vector(llvm::make_second_range(places));
}
