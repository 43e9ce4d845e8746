//===- Gguf.cpp - Fuzzes the import of GGUF -------------------------------===//

#include "Fuzzing.h"

#include <filesystem>

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  mlir::bq::writeFile("m.gguf", {data, size});
  // The input is a header. An odd size leaves its tensors without data.
  if (size % 2 == 0)
    std::filesystem::resize_file("m.gguf", size + (1 << 20));
  mlir::bq::importEachWay("m.gguf");
  return 0;
}
