//===- Npy.cpp - Fuzzes the reader of .npy files --------------------------===//

#include "../../tools/bq-run/Npy.h"
#include "Fuzzing.h"

using namespace mlir::bq;

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  writeFile("a.npy", {data, size});
  auto array = llvm::expectedToOptional(NpyArray::read("a.npy"));
  require(!array || array->data->getBufferSize() < size);
  return 0;
}
