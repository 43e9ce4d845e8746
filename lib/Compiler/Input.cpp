//===- Input.cpp - What the compiler's tools read -------------------------===//

#include "bq/Compiler/Input.h"

#include "bq/Checkpoint/Gguf.h"
#include "bq/Checkpoint/Safetensors.h"
#include "bq/Compiler/Diagnostics.h"
#include "bq/Import/ImportFlags.h"

using namespace mlir;
using namespace mlir::bq;

static LogicalResult verifyNoCheckpointFlag(MLIRContext *context,
                                            StringRef path,
                                            const ImportFlags &flags) {
  StringRef flag = flags.findCheckpointFlag();
  if (flag.empty())
    return success();
  return refuse(context) << "--" << flag << " applies to checkpoints, and '"
                         << path << "' is not one";
}

LogicalResult bq::verifyNoImportFlags(MLIRContext *context, StringRef path,
                                      const ImportFlags &flags) {
  if (flags.activations.getNumOccurrences() > 0)
    return refuse(context) << "--activations cannot change '" << path
                           << "', which is already compiled";
  return verifyNoCheckpointFlag(context, path, flags);
}

OwningOpRef<ModuleOp> bq::importCheckpoint(MLIRContext *context, StringRef path,
                                           const ImportFlags &flags,
                                           bool prefersKernels) {
  ImportOptions options = flags.getOptions();
  bool wantsKernels = flags.kernels || !options.tensors.empty();
  bool wantsModel = flags.model || !options.kvCache.empty();
  if (wantsKernels && wantsModel) {
    refuse(context) << "--model and --kv-cache are for a whole model, and "
                       "--kernels and --tensors for single weights";
    return nullptr;
  }
  if (wantsModel || (!wantsKernels && !prefersKernels &&
                     describesModel(context, path, options)))
    return importModel(context, path, options);
  return importKernels(context, path, options);
}

OwningOpRef<ModuleOp> bq::readInput(MLIRContext *context, StringRef path,
                                    const ImportFlags &flags,
                                    bool prefersKernels) {
  if (isCheckpoint(path))
    return importCheckpoint(context, path, flags, prefersKernels);
  OwningOpRef<ModuleOp> module = parseInput(context, path);
  if (!module || failed(verifyNoCheckpointFlag(context, path, flags)) ||
      failed(verifyWeightSources(*module)))
    return nullptr;
  return module;
}

std::vector<std::string> bq::listInputFiles(StringRef path,
                                            const ImportFlags &flags) {
  std::vector<std::string> files(flags.formats.begin(), flags.formats.end());
  files.push_back(path.str());
  if (isSafetensorsModel(path)) {
    if (auto model = llvm::expectedToOptional(SafetensorsModel::open(path)))
      llvm::append_range(files, model->listFiles());
  } else if (auto shards = llvm::expectedToOptional(openGgufShards(path))) {
    for (const GgufFile &shard : llvm::drop_begin(*shards))
      files.push_back(shard.getPath().str());
  }
  return files;
}
