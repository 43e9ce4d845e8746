//===- Generator.h - The GPU kernels of a module ----------------*- C++ -*-===//
//
// An op becomes a call of a function on the host, which chooses among kernels
// and launches them. Each such function is built once.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_CONVERSION_BQTOGPU_GENERATOR_H
#define BQ_LIB_CONVERSION_BQTOGPU_GENERATOR_H

#include "BQToGPU/GpuIsa.h"
#include "BQToGPU/Octets.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::bq {

struct Grid {
  Val groups;
  int64_t threads;
  int64_t sharedBytes = 0;
  /// How many workgroups a multiprocessor must have the registers for.
  int64_t occupancy = 1;
};

/// Emits a `gpu.launch`. Its body must call `GpuIsa::awaitInputs`.
void launch(const Twine &name, Grid grid,
            function_ref<void(const Thread &)> body);

/// Runs `body` for each index below `count`, on a thread of its own.
void launchEach(const GpuIsa &isa, const Twine &name, Val count,
                function_ref<void(Val)> body);
/// The same on a quad of its own. An index may run more than once.
void launchQuads(const GpuIsa &isa, const Twine &name, Val count,
                 function_ref<void(Val, Val quarter)> body);

/// A buffer in device memory.
Value allocateBuffer(ImplicitLocOpBuilder &b, ArrayRef<int64_t> shape,
                     Type element, ArrayRef<Val> dynamicSizes = {});

class Generator {
public:
  Generator(SymbolTable &symbols, const GpuIsa &isa)
      : isa(isa), symbols(symbols) {}

  const OctetLayout &getLayout(FormatAttr format);
  /// An operation, followed by the name of a format.
  static std::string getName(const Twine &operation, FormatAttr format);

  /// Calls a function of the `operands` that are not null, first building it
  /// unless a call had the same name, types and `variant`. While `body` runs,
  /// each operand is the function's argument.
  void call(ImplicitLocOpBuilder &builder, const Twine &name, Attribute variant,
            ArrayRef<Value *> operands, function_ref<void(Emitter &)> body);

  const GpuIsa &isa;

private:
  SymbolTable &symbols;
  DenseMap<FormatAttr, std::unique_ptr<OctetLayout>> layouts;
  DenseMap<std::tuple<StringAttr, Attribute, Type>, StringAttr> functions;
};

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOGPU_GENERATOR_H
