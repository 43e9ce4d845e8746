//===- Kernels.h - The CPU kernels ------------------------------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOVECTOR_KERNELS_H
#define BQ_LIB_CONVERSION_BQTOVECTOR_KERNELS_H

#include "bq/Analysis/CodeTable.h"
#include "bq/Analysis/PackedLayout.h"
#include "bq/Conversion/VectorIsa.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::bq {

class Epilogue;
class Product;
struct Transcoding;

/// Builds a kernel: private functions on buffers.
struct KernelFunctions {
  using Body = function_ref<void(Emitter &, ValueRange arguments)>;

  /// Adds a function to the module, and returns its unique name.
  StringAttr addFunction(const Twine &suffix, TypeRange types, Body body) const;

  /// Runs `count` tasks on the runtime's threads. What `task` emits becomes a
  /// function, which is passed the values that it uses.
  void parallel(const Twine &suffix, Val count,
                function_ref<void(Val index)> task) const;

  SymbolTable &symbols;
  Location location;
  std::string name;
};

/// Gives a function its own constants, and arguments for the other values that
/// it uses from outside. Returns those values.
SmallVector<Value> isolate(func::FuncOp function);

/// A kernel on weights.
struct Kernel : KernelFunctions {
  const VectorIsa &isa;
  const PackedLayout &layout;
  const StepFacts &facts;
  /// The type of the weights, which kernels take as a flat buffer of bytes.
  QuantizedType type;
  /// The function that packs blocks, once a kernel has needed it.
  StringAttr &packer;
};

/// (weights, packed bytes)
void emitPack(const Kernel &kernel, Emitter &b, ValueRange arguments);

/// (weights, [N, K] values)
void emitDequantize(const Kernel &kernel, Emitter &b, ValueRange arguments);

/// (weights, [T] indices, [T, K] values)
void emitGather(const Kernel &kernel, Emitter &b, ValueRange arguments);

/// (weights, [M, K] activations, [M] experts if there are any, the epilogue's
/// operands, [M, N] results)
void emitMatmul(const Kernel &kernel, const Product &product,
                const Epilogue &epilogue, Emitter &b, ValueRange arguments);

/// (rows of f32s or of file bytes, rows of file bytes)
void emitTranscode(const Kernel &kernel, const Transcoding &transcoding,
                   Emitter &b, ValueRange arguments);

/// Transcodes up to a vector of spans, from `first` on, between flat buffers.
void transcodeStrip(const Transcoding &transcoding, Value source, Value target,
                    Val first, int64_t spans, int64_t lanes);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOVECTOR_KERNELS_H
