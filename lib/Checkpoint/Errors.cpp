//===- Errors.cpp - Errors that name a file and a tensor ------------------===//

#include "bq/Checkpoint/Errors.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

std::string mlir::bq::quoteName(StringRef name) {
  constexpr size_t kMaxShownBytes = 200;
  std::string quoted = "'";
  raw_string_ostream stream(quoted);
  printEscapedString(name.take_front(kMaxShownBytes), stream);
  stream << (name.size() > kMaxShownBytes ? "...'" : "'");
  return quoted;
}

Error mlir::bq::makeFileError(StringRef path, const Twine &cause) {
  return createStringError(path + ": " + cause);
}

Error mlir::bq::makeTensorError(StringRef path, StringRef name,
                                const Twine &cause) {
  return makeFileError(path, "tensor " + quoteName(name) + ": " + cause);
}
