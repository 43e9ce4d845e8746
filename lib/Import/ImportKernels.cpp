//===- ImportKernels.cpp - Imports the weights of a checkpoint ------------===//

#include "Encodings.h"
#include "bq/Import/Checkpoint.h"
#include "bq/Import/Import.h"
#include "bq/Import/Kernels.h"

using namespace mlir;
using namespace mlir::bq;

OwningOpRef<ModuleOp> bq::importKernels(MLIRContext *context, StringRef path,
                                        const ImportOptions &options) {
  FailureOr<Checkpoint> checkpoint = Checkpoint::open(context, path, options);
  if (failed(checkpoint) ||
      failed(applyEncodings(context, options, *checkpoint)) ||
      failed(checkpoint->prepareToEmit(context)))
    return nullptr;
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(context));
  for (const auto &weight : checkpoint->weights) {
    StringRef identifier = checkpoint->getIdentifier(weight->name);
    addDequantizeKernel(*module, "dequantize_" + identifier, *weight);
    if (failed(addMatmulKernel(*module, "matmul_" + identifier, *weight,
                               options.activations == "auto")))
      return nullptr;
  }
  for (const KVScales &scales : checkpoint->kvScales)
    addKVScalesKernel(*module,
                      "kv_scales_" + checkpoint->getIdentifier(scales.module),
                      scales);
  if (failed(roundActivations(*module, options.activations)))
    return nullptr;
  return module;
}
