//===- Binding.cpp - Gives a module the weights of a checkpoint -----------===//

#include "Encodings.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "bq/Import/Checkpoint.h"
#include "bq/Import/Import.h"
#include "bq/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace mlir::bq;

/// `--bq-bind-weights` takes one `bq.weight` for each name, so it is given
/// stand-ins, at an offset that no file has.
static constexpr uint64_t kStandInOffset = INT64_MAX;

static void listStandIns(ModuleOp module, const Checkpoint &checkpoint) {
  auto builder =
      ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  FormatAttr format = FormatRegistry::getBuiltin(module.getContext())
                          .getPlain(builder.getF32Type());
  for (const auto &weight : checkpoint.weights)
    emitFileWeight(builder, weight->name, weight->file, kStandInOffset,
                   weight->rows, weight->columns, format);
}

static LogicalResult replaceStandIns(ModuleOp module,
                                     const Checkpoint &checkpoint) {
  WalkResult result = module.walk([&](WeightOp op) -> WalkResult {
    const Weight *weight = checkpoint.findWeight(op.getName());
    if (!weight || op.getOffset() != kStandInOffset)
      return success();
    if (weight->needsInput)
      return LogicalResult(weight->emitError(module.getContext())
                           << "it cannot be bound, since the checkpoint also "
                              "scales the input of its matmul");
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    op->replaceAllUsesWith(ValueRange(weight->emit(builder)));
    op.erase();
    return success();
  });
  return failure(result.wasInterrupted());
}

LogicalResult bq::bindWeights(ModuleOp module, StringRef path,
                              const ImportOptions &options,
                              const BindWeightsPassOptions &binding) {
  MLIRContext *context = module.getContext();
  FailureOr<Checkpoint> checkpoint = Checkpoint::open(context, path, options);
  if (failed(checkpoint) ||
      failed(applyEncodings(context, options, *checkpoint)) ||
      failed(checkpoint->prepareToEmit(context)))
    return failure();
  listStandIns(module, *checkpoint);
  PassManager bind(context), round(context);
  bind.addPass(createBindWeightsPass(binding));
  if (failed(bind.run(module)) || failed(replaceStandIns(module, *checkpoint)))
    return failure();
  if (options.activations == "f32")
    return success();
  round.addPass(createRaiseMatmulPass());
  round.addPass(createRoundActivationsPass({options.activations}));
  return round.run(module);
}
