//===- ImportFlags.cpp - The importer's command-line flags ----------------===//

#include "bq/Import/ImportFlags.h"

using namespace mlir::bq;
namespace cl = llvm::cl;

PrecisionFlags::PrecisionFlags(cl::OptionCategory &category)
    : activations("activations", cl::value_desc("auto|int8|bf16|f32"),
                  cl::init(ImportOptions().activations), cl::cat(category),
                  cl::desc("What matmuls round their input to")),
      formats("formats", cl::value_desc("file"), cl::cat(category),
              cl::desc("Load more format declarations; may be repeated")) {}

ImportFlags::ImportFlags(cl::OptionCategory &category)
    : PrecisionFlags(category),
      tensors("tensors", cl::value_desc("regex"), cl::cat(category),
              cl::desc("Take only the tensors whose name has a match")),
      quantize("quantize", cl::value_desc("[regex=]format"), cl::cat(category),
               cl::desc("Encode float matrices; may be repeated, and the last "
                        "match counts")),
      replace("replace", cl::value_desc("name=format:file"), cl::cat(category),
              cl::desc("Take a tensor's blocks from a file; may be repeated")),
      kvCache("kv-cache", cl::value_desc("f16|bf16|e4m3|e5m2|q8_0|q4_0"),
              cl::cat(category),
              cl::desc("A model's cache (default: the checkpoint's, or f16)")),
      layers("layers", cl::value_desc("N"), cl::cat(category),
             cl::desc("Keep only the first N layers")),
      transposeConv1D("transpose-conv1d", cl::cat(category),
                      cl::desc("Orient GPT-2's matrices as --model does")),
      kernels("kernels", cl::cat(category),
              cl::desc("Emit dequantize_NAME and matmul_NAME for each weight")),
      model("model", cl::cat(category), cl::desc("Emit the whole model")) {}

ImportOptions ImportFlags::getOptions() const {
  return {tensors,
          activations,
          {formats.begin(), formats.end()},
          layers.getNumOccurrences() ? std::optional<uint64_t>(layers)
                                     : std::nullopt,
          {quantize.begin(), quantize.end()},
          {replace.begin(), replace.end()},
          kvCache,
          transposeConv1D};
}

llvm::StringRef ImportFlags::findCheckpointFlag() const {
  std::reference_wrapper<const cl::Option> flags[] = {
      tensors, quantize,        replace, kvCache,
      layers,  transposeConv1D, kernels, model};
  for (const cl::Option &flag : flags)
    if (flag.getNumOccurrences() > 0)
      return flag.ArgStr;
  return {};
}
