//===- ImportFlags.cpp - The importer's command-line flags ----------------===//

#include "bq/Import/ImportFlags.h"

using namespace mlir::bq;
namespace cl = llvm::cl;

ImportFlags::ImportFlags(cl::OptionCategory &category)
    : tensors("tensors", cl::value_desc("regex"), cl::cat(category),
              cl::desc("Take only the tensors whose name has a match")),
      layers("layers", cl::value_desc("N"), cl::cat(category),
             cl::desc("Keep only the first N layers")),
      activations("activations", cl::value_desc("auto|int8|bf16|f32"),
                  cl::init(ImportOptions().activations), cl::cat(category),
                  cl::desc("What matmuls round their input to")),
      formats("formats", cl::value_desc("file"), cl::cat(category),
              cl::desc("Load more format declarations; may be repeated")) {}
