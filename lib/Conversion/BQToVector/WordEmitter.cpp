//===- WordEmitter.cpp - Evaluates a layout's value on words --------------===//

#include "BQToVector/WordEmitter.h"

using namespace mlir;
using namespace mlir::bq;

/// A float that depends on a few bits is one permute, however it is written.
Val WordEmitter::emitNew(ExprAttr expr, Element element) {
  if (const CodeTable *table =
          expr.getFloating() ? getFacts().getTable(expr) : nullptr) {
    // Two permutes and a blend still beat the gather that a grid would need.
    bool hasGrid = llvm::any_of(table->inputs, std::mem_fn(&CodeInput::isGrid));
    if (int64_t(table->values.size()) <=
        getIsa().getWordPermuteSize() * (hasGrid ? 2 : 1))
      if (Val index = readIndex(table->inputs, element.known))
        return lookupValues(table->values, /*floating=*/true, index);
  }
  return ExprEmitter::emitNew(expr, element);
}

Val WordEmitter::lookupValues(ArrayRef<double> values, bool floating,
                              Val indices) {
  auto type =
      RankedTensorType::get(int64_t(values.size()), floating ? b.f32 : b.i32);
  return lookup(floating
                    ? DenseElementsAttr::get(
                          type, ArrayRef(llvm::to_vector_of<float>(values)))
                    : DenseElementsAttr::get(
                          type, ArrayRef(llvm::to_vector_of<int32_t>(values))),
                indices);
}

Val WordEmitter::lookup(DenseElementsAttr table, Val flatIndex) {
  if (isa<VectorType>(flatIndex.getType()))
    return getIsa().lookupWords(table, flatIndex);
  return b.lookup(table, flatIndex);
}
