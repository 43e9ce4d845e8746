//===- Library.h - Loads and calls a compiled library -----------*- C++ -*-===//

#ifndef BQ_COMPILER_LIBRARY_H
#define BQ_COMPILER_LIBRARY_H

#include "bq/Runtime/Interface.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"

#include <memory>

namespace mlir::bq {

/// A shared library made by `compile`. Copies share it, and the last one
/// unloads it.
///
/// ```
/// Library library = check(Library::load("model.so"));
/// const BQRTFunction *matmul = check(library.lookup("matmul_output_weight"));
/// LibraryContext context = check(LibraryContext::create(library, 4));
/// check(context.call(*matmul, {x, y}, {m}));
/// ```
class Library {
public:
  using Shape = llvm::SmallVector<int64_t, 4>;
  /// Keeps its library loaded.
  using Cache = std::shared_ptr<BQRTCache>;

  /// `files` is released after the library is unloaded, so it may own them.
  static llvm::Expected<Library> load(llvm::StringRef path,
                                      std::shared_ptr<void> files = nullptr);

  const BQRTLibrary &getTable() const { return *table; }
  llvm::ArrayRef<BQRTFunction> getFunctions() const;

  /// Finds a function by its name in the IR.
  llvm::Expected<const BQRTFunction *> lookup(llvm::StringRef name) const;

  /// The shape of each result, given the inputs' dynamic sizes. Only scalar
  /// inputs are read.
  llvm::Expected<llvm::SmallVector<Shape>>
  getResultShapes(const BQRTFunction &function, llvm::ArrayRef<void *> inputs,
                  llvm::ArrayRef<int64_t> sizes) const;

  /// Takes over a cache that a call returned.
  Cache adopt(BQRTCache *cache) const;

private:
  explicit Library(std::shared_ptr<const BQRTLibrary> table)
      : table(std::move(table)) {}

  std::shared_ptr<const BQRTLibrary> table;
};

/// The weights, threads and scratch memory with which a library runs.
class LibraryContext {
public:
  static llvm::Expected<LibraryContext> create(const Library &library,
                                               const BQRTOptions &options);
  /// Uses the weights beside the library. Zero threads means one per CPU.
  static llvm::Expected<LibraryContext> create(const Library &library,
                                               size_t threads);

  /// `buffers` holds the address of each input and then of each result, and
  /// `sizes` the dynamic sizes of the inputs, in order. For a cache, that is
  /// the address of a `BQRTCache *`.
  llvm::Error call(const BQRTFunction &function, llvm::ArrayRef<void *> buffers,
                   llvm::ArrayRef<int64_t> sizes);

private:
  LibraryContext(const Library &library, BQRTContext *context)
      : library(library), context(context, library.getTable().destroy) {}

  Library library;
  std::unique_ptr<BQRTContext, void (*)(BQRTContext *)> context;
};

/// The message for a name that is none of `names`.
std::string describeMissingFunction(llvm::StringRef name,
                                    llvm::ArrayRef<llvm::StringRef> names);

} // namespace mlir::bq

#endif // BQ_COMPILER_LIBRARY_H
