//===- Buffers.cpp - Passes tensors to kernels and the runtime ------------===//

#include "Emit/Buffers.h"

#include "bq/Dialect/BQ/IR/BQOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::bq;

MemRefType bq::getBufferType(Type tensorType) {
  auto type = cast<RankedTensorType>(tensorType);
  return MemRefType::get(type.getShape(), type.getElementType());
}

Value bq::toBuffer(OpBuilder &builder, Value tensor) {
  return bufferization::ToBufferOp::create(builder, tensor.getLoc(),
                                           getBufferType(tensor.getType()),
                                           tensor, /*read_only=*/true);
}

Value bq::toTensor(OpBuilder &builder, Value buffer) {
  // The arena is shared by every call, so only a new buffer may be reused.
  return bufferization::ToTensorOp::create(
      builder, buffer.getLoc(),
      memref::getTensorTypeFromMemRefType(buffer.getType()), buffer,
      /*restrict=*/true,
      /*writable=*/!isa<ArenaViewOp>(buffer.getDefiningOp()));
}

Value bq::flattenMatrix(OpBuilder &builder, Value buffer) {
  return memref::CollapseShapeOp::create(
      builder, buffer.getLoc(), buffer, ArrayRef<ReassociationIndices>{{0, 1}});
}

Value bq::callRuntime(OpBuilder &builder, Location location,
                      SymbolTable &symbols, StringRef name,
                      ValueRange arguments, Type result) {
  auto callee = symbols.lookup<func::FuncOp>(name);
  if (!callee) {
    callee = func::FuncOp::create(
        symbols.getOp()->getLoc(), name,
        builder.getFunctionType(arguments.getTypes(),
                                result ? TypeRange(result) : TypeRange()));
    callee.setPrivate();
    if (llvm::any_of(arguments.getTypes(), llvm::IsaPred<MemRefType>))
      callee->setAttr("llvm.emit_c_interface", builder.getUnitAttr());
    symbols.insert(callee);
  }
  auto call = func::CallOp::create(builder, location, callee, arguments);
  return result ? Value(call.getResult(0)) : nullptr;
}
