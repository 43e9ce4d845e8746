//===- BlockInterpreter.cpp - Evaluates a format on given bytes -----------===//

#include "bq/Analysis/BlockInterpreter.h"

#include "bq/Analysis/CodeTable.h"

using namespace mlir;
using namespace mlir::bq;

static int64_t readField(ExprAttr field, ArrayRef<uint8_t> block,
                         int64_t offset) {
  int64_t width = field.getImmediate();
  uint64_t bytes = 0;
  for (int64_t index = (offset + width - 1) / 8; index >= offset / 8; --index)
    bytes = bytes << 8 | block[index];
  uint64_t bits = bytes >> offset % 8 & llvm::maxUIntN(width);
  return field.getKind() == ExprKind::SignedField
             ? llvm::SignExtend64(bits, width)
             : int64_t(bits);
}

float BlockInterpreter::run(ArrayRef<uint8_t> block, int64_t element) {
  values.clear();
  auto readLeaf = [&](ExprAttr leaf, ArrayRef<double> operands) {
    return double(leaf.isField() ? readField(leaf, block, int64_t(operands[0]))
                                 : element);
  };
  return float(evaluate(root, values, readLeaf));
}
