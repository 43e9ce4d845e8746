#ifndef BQ_TRANSFORMS_PASSES_TD
#define BQ_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def RoundActivationsPass : Pass<"bq-round-activations"> {
  let summary = "Round the input of each matmul to a narrower precision";
  let description = [{
    Inserts a `bq.round_activations` before each `bq.matmul` whose input is not
    already rounded. This is the only pass that lowers precision, and no
    pipeline runs it unasked. `--bq-round-activations=int8` is short for
    `--bq-round-activations=type=int8`.

    `auto` chooses per matmul: `int8` for weights with integer codes, `bf16`
    for weights whose codes bf16 holds exactly, and `f32` otherwise.
  }];
  let options = [
    Option<"type", "type", "std::string", [{"auto"}], "auto, int8, bf16 or f32">
  ];
  let dependentDialects = ["::mlir::bq::BQDialect"];
}

def PackWeightsPass : Pass<"bq-pack-weights"> {
  let summary = "Make kernels read packed weights";
  let description = [{
    Inserts one `bq.pack` where each quantized tensor is defined, and makes the
    ops that decode it read the result. Tensors that arrive at run time, such
    as arguments, stay in the layout that they have.
  }];
  let dependentDialects = ["::mlir::bq::BQDialect"];
}

def HoistWeightsPass : Pass<"bq-hoist-weights", "::mlir::ModuleOp"> {
  let summary = "Move weight-only computation into an initializer";
  let description = [{
    Quantized tensors that depend only on files and constants are computed once
    by `@bq.initialize`, which stores them in the weight arena. Their uses
    become `bq.arena.load`. Equal tensors share one copy across functions. A
    module without such tensors gets no initializer.
  }];
  let dependentDialects = [
    "::mlir::bq::BQDialect", "::mlir::func::FuncDialect"
  ];
}

#endif // BQ_TRANSFORMS_PASSES_TD
