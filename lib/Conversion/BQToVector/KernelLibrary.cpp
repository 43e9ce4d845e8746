//===- KernelLibrary.cpp - The kernels of a module ------------------------===//

#include "BQToVector/KernelLibrary.h"

#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::bq;

KernelLibrary::FormatState &KernelLibrary::getState(FormatAttr format) {
  std::unique_ptr<FormatState> &state = formats[format];
  if (!state)
    state = std::make_unique<FormatState>(format);
  return *state;
}

Kernel KernelLibrary::describe(Location location, const Twine &operation,
                               QuantizedType type) {
  const NamedFormat *builtin = FormatRegistry::getBuiltin(type.getContext())
                                   .findFormat(type.getFormat());
  std::string name =
      llvm::formatv("bq.{0}.{1}.{2}x{3}", operation.str(),
                    builtin ? builtin->name.getValue() : "custom",
                    type.getMatrixRows(), type.getColumns());
  FormatState &state = getState(type.getFormat());
  return {{symbols, location, name},
          isa,
          state.layout,
          state.facts,
          type,
          state.packer};
}

void KernelLibrary::call(OpBuilder &builder, const Kernel &kernel,
                         ValueRange operands, Kernel::Body body,
                         StringRef variant) {
  StringAttr &callee =
      kernels[{builder.getStringAttr(kernel.name + variant), kernel.type,
               builder.getTupleType(operands.getTypes())}];
  if (!callee)
    callee = kernel.addFunction("", operands.getTypes(), body);
  func::CallOp::create(builder, kernel.location, callee, TypeRange(), operands);
}
