//===- Kernels.cpp - The functions that expose one weight -----------------===//

#include "bq/Import/Kernels.h"

#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace mlir::bq;

using Compute = function_ref<Value(ImplicitLocOpBuilder &, Value weight,
                                   ValueRange inputs)>;

static void addKernel(ModuleOp module, const Twine &name,
                      const WeightSource &source, TypeRange inputs,
                      Compute compute) {
  MLIRContext *context = module.getContext();
  context->loadDialect<func::FuncDialect>();
  auto builder = ImplicitLocOpBuilder::atBlockEnd(
      NameLoc::get(StringAttr::get(context, source.name)), module.getBody());
  auto function = func::FuncOp::create(builder, name.str(),
                                       builder.getFunctionType(inputs, {}));
  builder.setInsertionPointToStart(function.addEntryBlock());
  Value weight = WeightOp::create(builder, source.type, source.name,
                                  source.file, source.offset);
  Value result = compute(builder, weight, function.getArguments());
  func::ReturnOp::create(builder, result);
  function.setType(builder.getFunctionType(inputs, result.getType()));
}

void bq::addDequantizeKernel(ModuleOp module, const Twine &function,
                             const WeightSource &weight) {
  addKernel(module, function, weight, {},
            [](ImplicitLocOpBuilder &builder, Value weight, ValueRange) {
              return DequantizeOp::create(builder, weight);
            });
}

void bq::addMatmulKernel(ModuleOp module, const Twine &function,
                         const WeightSource &weight) {
  Type input =
      RankedTensorType::get({ShapedType::kDynamic, weight.type.getColumns()},
                            Float32Type::get(module.getContext()));
  addKernel(module, function, weight, input,
            [](ImplicitLocOpBuilder &builder, Value weight, ValueRange inputs) {
              return MatmulOp::create(builder, inputs.front(), weight);
            });
}

LogicalResult bq::roundActivations(ModuleOp module, StringRef type) {
  PassManager passes(module.getContext());
  passes.addPass(createRoundActivationsPass({type.str()}));
  return passes.run(module);
}
