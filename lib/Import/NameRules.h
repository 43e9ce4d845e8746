//===- NameRules.h - Matches the names of modules ---------------*- C++ -*-===//

#ifndef BQ_LIB_IMPORT_NAMERULES_H
#define BQ_LIB_IMPORT_NAMERULES_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringMap.h"

#include <functional>
#include <optional>
#include <vector>

namespace mlir::bq {

/// Maps the names of modules to numbers, by the patterns that configs use. A
/// whole name goes first, and then the earliest pattern.
class NameRules {
public:
  /// Takes a name, a shell wildcard, or `re:` and a Python regular expression
  /// that matches from the start. Returns false if it cannot be understood.
  bool add(StringRef pattern, size_t number);
  /// Matches the names that have `segments` between dots or at an end.
  void addSegments(StringRef segments, size_t number);

  std::optional<size_t> find(StringRef name) const;

private:
  llvm::StringMap<size_t> names, segmentRuns;
  std::vector<std::pair<std::function<bool(StringRef)>, size_t>> patterns;
};

} // namespace mlir::bq

#endif // BQ_LIB_IMPORT_NAMERULES_H
