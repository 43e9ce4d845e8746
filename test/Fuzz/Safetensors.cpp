//===- Safetensors.cpp - Fuzzes the import of a Hugging Face folder -------===//

#include "Fuzzing.h"

#include "llvm/Support/Endian.h"

#include <filesystem>

/// The input is config.json, a header and data, with a NUL between them.
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  auto [config, rest] = llvm::StringRef(data, size).split('\0');
  auto [header, tensors] = rest.split('\0');
  std::string length(8, 0);
  llvm::support::endian::write64le(length.data(), header.size());
  mlir::bq::writeFile("config.json", config);
  // Without a header, the data is the whole file.
  mlir::bq::writeFile("model.safetensors", (header.empty() ? "" : length) +
                                               (header + tensors).str());
  if (size % 2 == 0)
    std::filesystem::resize_file("model.safetensors", size + (1 << 20));
  mlir::bq::importEachWay("model.safetensors");
  return 0;
}
