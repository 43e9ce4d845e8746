//===- KernelLibrary.h - The kernels of a module ----------------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOVECTOR_KERNELLIBRARY_H
#define BQ_LIB_CONVERSION_BQTOVECTOR_KERNELLIBRARY_H

#include "BQToVector/Kernels.h"

namespace mlir::bq {

/// Builds each distinct kernel of a module once, and analyzes each format once.
class KernelLibrary {
public:
  KernelLibrary(SymbolTable &symbols, const VectorIsa &isa)
      : symbols(symbols), isa(isa) {}

  const VectorIsa &getIsa() const { return isa; }
  const PackedLayout &getLayout(FormatAttr format) {
    return getState(format).layout;
  }

  /// A kernel on weights of `type`, named after them and `operation`.
  Kernel describe(Location location, const Twine &operation,
                  QuantizedType type);

  /// Calls a kernel, first building it unless an earlier call had the same
  /// name, types and `variant`.
  void call(OpBuilder &builder, const Kernel &kernel, ValueRange operands,
            Kernel::Body body, StringRef variant = "");

private:
  /// What all the kernels of a format share.
  struct FormatState {
    explicit FormatState(FormatAttr format) : layout(format) {}

    PackedLayout layout;
    StepFacts facts{kStepColumns};
    StringAttr packer;
  };

  FormatState &getState(FormatAttr format);

  SymbolTable &symbols;
  const VectorIsa &isa;
  DenseMap<FormatAttr, std::unique_ptr<FormatState>> formats;
  DenseMap<std::tuple<StringAttr, QuantizedType, Type>, StringAttr> kernels;
};

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOVECTOR_KERNELLIBRARY_H
