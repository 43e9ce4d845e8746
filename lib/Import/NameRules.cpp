//===- NameRules.cpp - Matches the names of modules -----------------------===//

#include "NameRules.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/GlobPattern.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace mlir::bq;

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
