//===- Kernels.cpp - The functions that expose one weight -----------------===//

#include "bq/Import/Kernels.h"

#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Import/Checkpoint.h"
#include "bq/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace mlir::bq;

namespace {

/// Appends a function, whose result types follow from what it returns.
struct KernelBuilder : ImplicitLocOpBuilder {
  KernelBuilder(ModuleOp module, const Twine &name, StringRef subject,
                TypeRange inputs = {})
      : ImplicitLocOpBuilder(
            NameLoc::get(StringAttr::get(module.getContext(), subject)),
            module.getContext()) {
    getContext()->loadDialect<func::FuncDialect>();
    setInsertionPointToEnd(module.getBody());
    function =
        func::FuncOp::create(*this, name.str(), getFunctionType(inputs, {}));
    setInsertionPointToStart(function.addEntryBlock());
  }

  void finish(ValueRange results) {
    func::ReturnOp::create(*this, results);
    function.setType(getFunctionType(function.getArgumentTypes(), results));
  }

  func::FuncOp function;
};

} // namespace

void bq::addDequantizeKernel(ModuleOp module, const Twine &function,
                             const Weight &weight) {
  KernelBuilder builder(module, function, weight.name);
  builder.finish(
      DequantizeOp::create(builder, weight.emit(builder))->getResults());
}

LogicalResult bq::addMatmulKernel(ModuleOp module, const Twine &function,
                                  const Weight &weight, bool roundInput) {
  Type type = RankedTensorType::get({ShapedType::kDynamic, weight.columns},
                                    Float32Type::get(module.getContext()));
  KernelBuilder builder(module, function, weight.name, type);
  Value matrix = weight.emit(builder);
  FailureOr<Value> input =
      weight.emitInput(builder, builder.function.getArgument(0), roundInput);
  if (succeeded(input))
    builder.finish(MatmulOp::create(builder, *input, matrix)->getResults());
  return input;
}

void bq::addKVScalesKernel(ModuleOp module, const Twine &function,
                           const KVScales &scales) {
  KernelBuilder builder(module, function, scales.module);
  builder.finish(scales.emit(builder));
}

static PlainWeight toWeight(const WeightSource &source) {
  PlainWeight weight;
  weight.name = source.name;
  weight.file = source.file;
  weight.offset = source.offset;
  weight.rows = source.type.getRows();
  weight.columns = source.type.getColumns();
  weight.format = source.type.getFormat();
  return weight;
}

void bq::addDequantizeKernel(ModuleOp module, const Twine &function,
                             const WeightSource &weight) {
  addDequantizeKernel(module, function, toWeight(weight));
}

void bq::addMatmulKernel(ModuleOp module, const Twine &function,
                         const WeightSource &weight) {
  (void)addMatmulKernel(module, function, toWeight(weight),
                        /*roundInput=*/false);
}

LogicalResult bq::roundActivations(ModuleOp module, StringRef type) {
  PassManager passes(module.getContext());
  passes.addPass(createRoundActivationsPass({type.str()}));
  return passes.run(module);
}
