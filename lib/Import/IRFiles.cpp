//===- IRFiles.cpp - Reads users' IR and format declarations --------------===//

#include "bq/Dialect/BQ/IR/BQDialect.h"
#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "bq/Import/Import.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::bq;

/// MLIR's parser recurses without a limit of its own.
static constexpr size_t kMaxNesting = 500;

static bool nestsTooDeep(StringRef text) {
  std::string open;
  for (size_t at = 0; at < text.size() && open.size() <= kMaxNesting; ++at) {
    char c = text[at];
    if (c == '"') {
      while (++at < text.size() && text[at] != '"')
        at += text[at] == '\\';
    } else if (text.substr(at).starts_with("//")) {
      at = std::min(text.find('\n', at), text.size());
    } else if (text.substr(at).starts_with("->")) {
      ++at;
    } else if (StringRef("([{<").contains(c)) {
      open += c;
    } else if (StringRef(")]}").contains(c)) {
      // Any `<` that is still open was a comparison.
      open.resize(StringRef(open).rtrim('<').size());
      open.resize(open.size() - !open.empty());
    } else if (c == '>' && open.ends_with('<')) {
      open.pop_back();
    }
  }
  return open.size() > kMaxNesting;
}

OwningOpRef<ModuleOp> bq::parseInput(MLIRContext *context, StringRef path) {
  auto refuse = [&](const Twine &cause) {
    emitError(UnknownLoc::get(context), "cannot read '" + path + "': " + cause);
    return nullptr;
  };
  auto buffer = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!buffer)
    return refuse(buffer.getError().message());
  StringRef text = (*buffer)->getBuffer();
  if (!isBytecode(**buffer) && nestsTooDeep(text))
    return refuse("it nests more than " + Twine(kMaxNesting) + " deep");
  if (!isBytecode(**buffer) && (text.contains('\0') || path.ends_with(".json")))
    return refuse("it is neither IR nor a checkpoint");
  // Some editors save a byte-order mark.
  if (text.consume_front("\xEF\xBB\xBF"))
    *buffer = llvm::MemoryBuffer::getMemBufferCopy(text, path);
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(*buffer), SMLoc());
  return parseSourceFile<ModuleOp>(sources, context);
}

FailureOr<FormatRegistry> bq::loadFormats(MLIRContext *context,
                                          ArrayRef<std::string> files) {
  context->loadDialect<BQDialect>();
  FormatRegistry registry = FormatRegistry::getBuiltin(context);
  for (const std::string &path : files) {
    OwningOpRef<ModuleOp> module = parseInput(context, path);
    if (!module || failed(registry.add(*module)))
      return failure();
  }
  return registry;
}
