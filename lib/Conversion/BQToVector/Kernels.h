//===- Kernels.h - The CPU kernels ------------------------------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOVECTOR_KERNELS_H
#define BQ_LIB_CONVERSION_BQTOVECTOR_KERNELS_H

#include "BQToVector/VectorIsa.h"
#include "bq/Analysis/PackedLayout.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::bq {

class Product;

/// A kernel while it is built: a private function on buffers, whose last
/// argument receives the result.
struct Kernel {
  using Body = function_ref<void(Emitter &, ValueRange arguments)>;
  using Task = function_ref<void(Emitter &, Val index, ValueRange arguments)>;

  /// Adds a function to the module, and returns its unique name.
  StringAttr addFunction(const Twine &suffix, TypeRange types, Body body) const;

  /// Runs `count` tasks on the runtime's threads. A task sees only `arguments`.
  void parallel(const Twine &suffix, Val count, ValueRange arguments,
                Task task) const;

  SymbolTable &symbols;
  Location location;
  std::string name;
  const VectorIsa &isa;
  const PackedLayout &layout;
  QuantizedType type;
};

/// (rows of file bytes, packed bytes)
void emitPack(const Kernel &kernel, Emitter &b, ValueRange arguments);

/// (packed bytes, [N, K] values)
void emitDequantize(const Kernel &kernel, Emitter &b, ValueRange arguments);

/// ([M, K] activations, packed bytes, [M, N] results)
void emitMatmul(const Kernel &kernel, const Product &product, Emitter &b,
                ValueRange arguments);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOVECTOR_KERNELS_H
