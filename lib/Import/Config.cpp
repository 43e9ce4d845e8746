//===- Config.cpp - Reads the settings of a checkpoint --------------------===//

#include "Config.h"

#include "bq/Checkpoint/Errors.h"
#include "bq/Checkpoint/FileKind.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/GlobPattern.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace mlir::bq;
namespace json = llvm::json;

//===----------------------------------------------------------------------===//
// Section
//===----------------------------------------------------------------------===//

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

SmallVector<StringRef> Section::getKeysInOrder(StringRef key) const {
  Section members = getSection(key);
  if (!members)
    return {};
  // llvm::json forgets the order, so each key is looked for in the text.
  auto buffer = llvm::expectedToOptional(mapFile(file->path));
  StringRef text = buffer ? (*buffer)->getBuffer() : "";
  auto locate = [&](StringRef name) {
    return text.find(llvm::formatv("{0}", json::Value(name)).str());
  };
  text = text.substr(locate(key));
  SmallVector<std::pair<size_t, StringRef>> places;
  for (const auto &member : *members.object)
    places.emplace_back(locate(member.first), member.first);
  llvm::sort(places);
  return llvm::to_vector(llvm::make_second_range(places));
}

//===----------------------------------------------------------------------===//
// NameRules
//===----------------------------------------------------------------------===//

/// Restates what POSIX spells differently. Laziness cannot change whether there
/// is a match.
static std::string toPosixRegex(StringRef python) {
  static constexpr std::pair<StringLiteral, StringLiteral> kClasses[] = {
      {"\\d", "0-9"}, {"\\w", "A-Za-z0-9_"}};
  static constexpr std::pair<StringLiteral, StringLiteral> kOperators[] = {
      {"(?:", "("}, {"*?", "*"}, {"+?", "+"}, {"\\Z", "$"}};
  std::string posix;
  bool isInBrackets = false;
  auto consume = [&](const auto &rule) {
    return python.consume_front(rule.first);
  };
  while (!python.empty()) {
    if (auto *set = llvm::find_if(kClasses, consume);
        set != std::end(kClasses)) {
      posix += isInBrackets ? set->second.str() : "[" + set->second.str() + "]";
    } else if (auto *op = llvm::find_if(kOperators, consume);
               op != std::end(kOperators)) {
      posix += op->second;
    } else {
      StringRef token = python.take_front(python.front() == '\\' ? 2 : 1);
      python = python.drop_front(token.size());
      isInBrackets = token == "[" || (isInBrackets && token != "]");
      posix += token;
    }
  }
  return "^(" + posix + ")";
}

bool NameRules::add(StringRef pattern, size_t number) {
  if (pattern.consume_front("re:")) {
    auto regex = std::make_shared<llvm::Regex>(toPosixRegex(pattern));
    if (!regex->isValid())
      return false;
    patterns.emplace_back([=](StringRef name) { return regex->match(name); },
                          number);
  } else if (pattern.find_first_of("*?[") != StringRef::npos) {
    // A GlobPattern refers to its text.
    auto text = std::make_shared<std::string>(pattern);
    auto glob = llvm::expectedToOptional(llvm::GlobPattern::create(*text));
    if (!glob)
      return false;
    patterns.emplace_back(
        [text, glob](StringRef name) { return glob->match(name); }, number);
  } else {
    names.try_emplace(pattern, number);
  }
  return true;
}

void NameRules::addSegments(StringRef segments, size_t number) {
  segmentRuns.try_emplace(segments.trim('.'), number);
}

std::optional<size_t> NameRules::find(StringRef name) const {
  if (auto entry = names.find(name); entry != names.end())
    return entry->second;
  for (const auto &[matches, number] : patterns)
    if (matches(name))
      return number;
  if (segmentRuns.empty())
    return std::nullopt;
  for (StringRef tail = name; !tail.empty(); tail = tail.split('.').second)
    for (StringRef segment : llvm::split(tail, '.'))
      if (auto entry =
              segmentRuns.find(tail.take_front(segment.end() - tail.begin()));
          entry != segmentRuns.end())
        return entry->second;
  return std::nullopt;
}
