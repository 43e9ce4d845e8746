//===- Kernels.cpp - The functions that make up a kernel ------------------===//

#include "BQToVector/Kernels.h"

#include "bq/Dialect/BQ/IR/BQOps.h"
#include "mlir/Dialect/LLVMIR/LLVMAttrs.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::bq;

static func::FuncOp createFunction(const KernelFunctions &kernel,
                                   const Twine &suffix, TypeRange types) {
  auto function = func::FuncOp::create(
      kernel.location, (kernel.name + suffix).str(),
      FunctionType::get(kernel.location.getContext(), types, {}));
  function.setPrivate();
  function.setNoInline(true);
  function.addEntryBlock();
  kernel.symbols.insert(function);
  return function;
}

/// The generator has unrolled what gains from it. More would only cost compile
/// time and registers.
static void finishFunction(func::FuncOp function, Emitter &b) {
  func::ReturnOp::create(b);
  auto noUnrolling = b.getAttr<LLVM::LoopUnrollAttr>(
      /*disable=*/b.getBoolAttr(true), IntegerAttr(), BoolAttr(), BoolAttr(),
      LLVM::LoopAnnotationAttr(), LLVM::LoopAnnotationAttr(),
      LLVM::LoopAnnotationAttr());
  auto annotation =
      LLVM::LoopAnnotationAttr::get(b.getContext(), {}, {}, {}, noUnrolling, {},
                                    {}, {}, {}, {}, {}, {}, {}, {}, {}, {});
  function.walk(
      [&](scf::ForOp loop) { loop->setAttr("loop_annotation", annotation); });
}

StringAttr KernelFunctions::addFunction(const Twine &suffix, TypeRange types,
                                        Body body) const {
  func::FuncOp function = createFunction(*this, suffix, types);
  Emitter b(location, &function.front());
  body(b, function.getArguments());
  finishFunction(function, b);
  return function.getSymNameAttr();
}

SmallVector<Value> bq::isolate(func::FuncOp function) {
  SetVector<Value> outside;
  function.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (!function.getBody().isAncestor(operand.getParentRegion()))
        outside.insert(operand);
  });

  Block &entry = function.front();
  auto builder = OpBuilder::atBlockBegin(&entry);
  SmallVector<Value> arguments;
  for (Value value : outside) {
    bool isConstant = matchPattern(value, m_Constant());
    Value inside =
        isConstant ? Value(builder.clone(*value.getDefiningOp())->getResult(0))
                   : entry.addArgument(value.getType(), value.getLoc());
    if (!isConstant)
      arguments.push_back(value);
    replaceAllUsesInRegionWith(value, inside, function.getBody());
  }
  function.setType(builder.getFunctionType(entry.getArgumentTypes(), {}));
  return arguments;
}

void KernelFunctions::parallel(const Twine &suffix, Val count,
                               function_ref<void(Val)> task) const {
  Emitter &b = count.getEmitter();
  func::FuncOp function = createFunction(*this, "." + suffix, count.getType());
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToEnd(&function.front());
    task(b.wrap(function.getArgument(0)));
    finishFunction(function, b);
  }
  ParallelOp::create(b, count, function.getSymName(), isolate(function));
}
