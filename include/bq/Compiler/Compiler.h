//===- Compiler.h - From a module to a native library -----------*- C++ -*-===//
//
// The module's context needs the dialects of `registerAllDialects`. Compiling
// consumes the module, and reports failures as diagnostics.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_COMPILER_COMPILER_H
#define BQ_COMPILER_COMPILER_H

#include "bq/Compiler/Library.h"
#include "mlir/IR/BuiltinOps.h"

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace mlir::bq {

enum class OutputKind : uint8_t {
  /// A `.so`, `.o` or `.a`, as the output's name says.
  Binary,
  LLVMIR,
  Assembly,
};

struct CompileOptions {
  /// `reference`, a GPU, or one or more names that `CpuTarget` knows.
  std::string target = "host";
  /// What matmuls round their input to, unless the IR already rounds it.
  std::string activations = "f32";
  /// Starts every exported name. By default, the output's stem.
  std::string prefix;
  /// If set, the only public function that is kept.
  std::string function;
  /// Without pthreadpool, the library needs only libc and libm.
  bool threadPool = true;
  OutputKind kind = OutputKind::Binary;
  /// Files that no output may replace, besides those that hold weights.
  std::vector<std::string> inputFiles;
  /// If set, receives a Make rule with all the files that were read.
  std::string dependencyFile;
  /// Called as each stage starts, and with the share that is done if that is
  /// known.
  std::function<void(StringRef stage, std::optional<double> share)>
      showProgress = [](StringRef, std::optional<double>) {};
};

/// Adds the files that the module's weights are in.
void addWeightFiles(ModuleOp module, std::vector<std::string> &files);

/// Writes `outputPath`, and beside a binary its `.h` and `.weights` files.
LogicalResult compile(OwningOpRef<ModuleOp> module, StringRef outputPath,
                      const CompileOptions &options);

/// Compiles to temporary files that live as long as the result.
FailureOr<Library> compileAndLoad(OwningOpRef<ModuleOp> module,
                                  const CompileOptions &options);

} // namespace mlir::bq

#endif // BQ_COMPILER_COMPILER_H
