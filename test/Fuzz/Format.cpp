//===- Format.cpp - Fuzzes format declarations and their analyses ---------===//

#include "Fuzzing.h"
#include "bq/Analysis/NormalForm.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "mlir/AsmParser/AsmParser.h"

using namespace mlir;
using namespace mlir::bq;

static void checkFormat(FormatAttr format) {
  std::string text;
  llvm::raw_string_ostream(text) << format;
  require(parseAttribute(text, format.getContext()) == format);
  PackedLayout layout(format);
  if (auto form = llvm::expectedToOptional(IntegerForm::get(layout)))
    form->foldSubScale();
  require(bool(FloatForm::get(layout, /*inBF16=*/true).code));
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  writeFile("f.mlir", {data, size});
  // The container of bytecode is MLIR's to fuzz.
  if (StringRef(data, size).starts_with("ML"))
    return -1;
  if (auto module = parseInput(getFuzzingContext(), "f.mlir"))
    for (auto declaration : module->getOps<DeclareOp>())
      checkFormat(declaration.getFormat());
  return 0;
}
