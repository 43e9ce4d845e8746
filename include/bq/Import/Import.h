//===- Import.h - Checkpoints to IR -----------------------------*- C++ -*-===//

#ifndef BQ_IMPORT_IMPORT_H
#define BQ_IMPORT_IMPORT_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

#include <optional>
#include <string>
#include <vector>

namespace mlir::bq {
class FormatRegistry;
struct BindWeightsPassOptions;

struct ImportOptions {
  /// Selects the tensors in whose name this regular expression finds a match.
  /// An empty one selects all.
  std::string tensors;
  /// The `type` of `--bq-round-activations`.
  std::string activations = "auto";
  /// Files of `bq.declare` ops that add to the built-in formats.
  std::vector<std::string> formatFiles;
  /// Leaves out the layers after this many.
  std::optional<uint64_t> layers = std::nullopt;
  /// `FORMAT` or `REGEX=FORMAT`: encodes float matrices. The last match counts.
  std::vector<std::string> quantize = {};
  /// `NAME=FORMAT:FILE`: takes a tensor's blocks from a file of their own.
  std::vector<std::string> replace = {};
  /// The format of a model's cache. By default, what the checkpoint declares.
  std::string kvCache = {};
  /// Gives GPT-2's matrices a row for each output, as importing a model does.
  bool transposeConv1D = false;
};

/// Whether `path` is for the importer rather than the IR parser. That includes
/// what was only meant to be a checkpoint, which the importer can explain.
bool isCheckpoint(StringRef path);

/// Builds `dequantize_NAME` and `matmul_NAME` for each selected tensor, and
/// `kv_scales_NAME` for each cache, or emits one error and returns null. An
/// error about the checkpoint has no location; its text names the file.
OwningOpRef<ModuleOp> importKernels(MLIRContext *context, StringRef path,
                                    const ImportOptions &options);

/// Builds a whole model, and reports errors in the same way.
OwningOpRef<ModuleOp> importModel(MLIRContext *context, StringRef path,
                                  const ImportOptions &options);

/// Whether a checkpoint gives the settings of a model, and not only tensors.
bool describesModel(MLIRContext *context, StringRef path,
                    const ImportOptions &options);

/// Returns a table of the selected tensors and KV scales, for people to read.
FailureOr<std::string> describeCheckpoint(MLIRContext *context, StringRef path,
                                          const ImportOptions &options);

/// Runs `--bq-bind-weights` on `module` with the selected tensors, and then
/// rounds the activations of the matmuls that this makes.
LogicalResult bindWeights(ModuleOp module, StringRef path,
                          const ImportOptions &options,
                          const BindWeightsPassOptions &binding);

/// Checks that the file of each `bq.weight` is long enough and, if it is a
/// checkpoint, still has such a tensor at that offset.
LogicalResult verifyWeightSources(ModuleOp module);

/// Parses IR, as text or bytecode. Emits an error and returns null on failure.
OwningOpRef<ModuleOp> parseInput(MLIRContext *context, StringRef path);

/// Returns the built-in formats together with those that `files` declare.
FailureOr<FormatRegistry> loadFormats(MLIRContext *context,
                                      ArrayRef<std::string> files);

} // namespace mlir::bq

#endif // BQ_IMPORT_IMPORT_H
