//===- Invocation.h - A call whose operands are .npy files ------*- C++ -*-===//

#ifndef BQ_TOOLS_BQ_RUN_INVOCATION_H
#define BQ_TOOLS_BQ_RUN_INVOCATION_H

#include "Npy.h"
#include "bq/Compiler/Library.h"

#include <vector>

namespace mlir::bq {
class OutputFiles;

class Invocation {
public:
  /// Reads and checks the inputs, and allocates the results.
  static llvm::Expected<Invocation>
  create(const Library &library, const BQRTFunction &function,
         llvm::ArrayRef<std::string> inputPaths);

  llvm::Error run(LibraryContext &context) const {
    return context.call(function, buffers, sizes);
  }

  /// Returns the median time of `count` calls, in milliseconds.
  llvm::Expected<double> time(LibraryContext &context, unsigned count) const;

  llvm::Error saveResults(OutputFiles &files,
                          llvm::ArrayRef<std::string> paths) const;

private:
  explicit Invocation(const BQRTFunction &function) : function(function) {}

  llvm::Error addInput(llvm::StringRef path);
  llvm::Error addResult(llvm::ArrayRef<int64_t> shape);
  void add(NpyArray array);

  const BQRTFunction &function;
  std::vector<NpyArray> arrays;
  llvm::SmallVector<void *> buffers;
  llvm::SmallVector<int64_t> sizes;
};

} // namespace mlir::bq

#endif // BQ_TOOLS_BQ_RUN_INVOCATION_H
