//===- Library.cpp - Loads and calls a compiled library -------------------===//

#include "bq/Compiler/Library.h"

#include "Link.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/FileSystem.h"

#include <dlfcn.h>

using namespace llvm;
using mlir::bq::Library;
using mlir::bq::LibraryContext;

static Error cannotLoad(StringRef path, const Twine &cause) {
  return createStringError("cannot load '" + path + "': " + cause);
}

static Error check(const BQRTLibrary &table, BQRTStatus status) {
  if (status == BQRT_OK)
    return Error::success();
  return createStringError(Twine(table.lastError()));
}

/// Reads the name of the table, and so the library's prefix, from the file. A
/// foreign or truncated library is thus refused before any of it runs.
static Expected<std::string> findTableSymbol(StringRef path) {
  auto file = object::ObjectFile::createObjectFile(path);
  if (!file)
    return file.takeError();
  auto *elf = dyn_cast<object::ELFObjectFileBase>(file->getBinary());
  if (!elf || elf->getEType() != ELF::ET_DYN)
    return createStringError("it is not a shared library");
  StringRef arch = Triple::getArchTypeName(elf->getArch());
  if (mlir::bq::isForeign(arch))
    return createStringError("its code is for " + arch);
  for (object::ELFSymbolRef symbol : elf->getDynamicSymbolIterators()) {
    Expected<StringRef> name = symbol.getName();
    if (!name)
      return name.takeError();
    if (symbol.getELFType() == ELF::STT_OBJECT && name->ends_with("_library"))
      return name->str();
  }
  return createStringError("bq-compile did not make it");
}

Expected<Library> Library::load(StringRef path, std::shared_ptr<void> files) {
  Expected<std::string> symbol = findTableSymbol(path);
  if (!symbol)
    return cannotLoad(path, toString(symbol.takeError()));
  // The loader would search its own folders for a bare name.
  std::string explicitPath = (path.contains('/') ? "" : "./") + path.str();
  void *handle = dlopen(explicitPath.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    return cannotLoad(path, dlerror());
  std::shared_ptr<const BQRTLibrary> table(
      static_cast<const BQRTLibrary *>(dlsym(handle, symbol->c_str())),
      [handle, files = std::move(files)](const BQRTLibrary *) {
        dlclose(handle);
      });
  if (!table || table->magic != BQRT_LIBRARY_MAGIC)
    return cannotLoad(path, "bq-compile did not make it");
  if (table->version < BQRT_OLDEST_LIBRARY_VERSION ||
      table->version > BQRT_LIBRARY_VERSION)
    return cannotLoad(path, "its interface has version " +
                                Twine(table->version) +
                                ", but this tool reads versions " +
                                Twine(int(BQRT_OLDEST_LIBRARY_VERSION)) +
                                " to " + Twine(int(BQRT_LIBRARY_VERSION)));
  return Library(std::move(table));
}

ArrayRef<BQRTFunction> Library::getFunctions() const {
  return {table->functions, size_t(table->numFunctions)};
}

std::string mlir::bq::describeMissingFunction(StringRef name,
                                              ArrayRef<StringRef> names) {
  constexpr size_t kShownNames = 6;
  std::string text = ("there is no public function '" + name + "'").str();
  if (!names.empty())
    text += ", only " + join(names.take_front(kShownNames), ", ");
  if (names.size() > kShownNames)
    text += " and " + utostr(names.size() - kShownNames) + " more";
  return text;
}

Expected<const BQRTFunction *> Library::lookup(StringRef name) const {
  SmallVector<StringRef> names;
  for (const BQRTFunction &function : getFunctions())
    if (names.emplace_back(function.name) == name)
      return &function;
  return createStringError(describeMissingFunction(name, names));
}

Expected<SmallVector<Library::Shape>>
Library::getResultShapes(const BQRTFunction &function, ArrayRef<void *> inputs,
                         ArrayRef<int64_t> sizes) const {
  SmallVector<Shape> shapes(function.numResults);
  SmallVector<void *> buffers(inputs);
  for (Shape &shape : shapes) {
    shape.resize(function.operands[buffers.size()].rank);
    buffers.push_back(shape.data());
  }
  if (Error error =
          check(*table, table->resultShapes(table.get(), &function,
                                            buffers.data(), sizes.data())))
    return error;
  return shapes;
}

Library::Cache Library::adopt(BQRTCache *cache) const {
  return {cache,
          [table = table](BQRTCache *owned) { table->destroyCache(owned); }};
}

Expected<LibraryContext> LibraryContext::create(const Library &library,
                                                const BQRTOptions &options) {
  const BQRTLibrary &table = library.getTable();
  BQRTContext *context = nullptr;
  if (Error error = check(table, table.create(&table, &options, &context)))
    return error;
  return LibraryContext(library, context);
}

Expected<LibraryContext> LibraryContext::create(const Library &library,
                                                size_t threads) {
  BQRTOptions options{};
  options.threads = threads;
  return create(library, options);
}

Error LibraryContext::call(const BQRTFunction &function,
                           ArrayRef<void *> buffers, ArrayRef<int64_t> sizes) {
  const BQRTLibrary &table = library.getTable();
  return check(table, table.call(&table, &function, buffers.data(),
                                 sizes.data(), context.get()));
}
