#ifndef BQ_TRANSFORMS_PASSES_TD
#define BQ_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def BindWeightsPass : Pass<"bq-bind-weights", "::mlir::ModuleOp"> {
  let summary = "Replace named float constants by quantized tensors";
  let description = [{
    The `bq.weight` ops at the top level of the module list a checkpoint's
    tensors; `bq-import --bind` puts them there. Each float `arith.constant`
    whose `dense_resource` has a listed name becomes a `bq.weight` and a
    `bq.dequantize`, and the list is removed.

    A constant with no such tensor is an error, unless `keep` matches it or it
    is a vector that has its data.
  }];
  let options = [
    ListOption<"rename", "rename", "std::string",
               "REGEX=REPLACEMENT rules, applied in turn to the module's names">,
    Option<"keep", "keep", "std::string", "",
           "Leave the constants in whose name this regex finds a match">
  ];
  let dependentDialects = [
    "::mlir::bq::BQDialect", "::mlir::tensor::TensorDialect"
  ];
}

def RaiseMatmulPass : Pass<"bq-raise-matmul"> {
  let summary = "Turn contractions of dequantized weights into bq.matmul";
  let description = [{
    Rewrites each linalg op that sums products along the rows of a
    `bq.dequantize` result, seen through transposes, broadcasts, reshapes and
    casts. Precision is never lowered. A `bq.dequantize` that remains gets a
    missed-optimization remark, in the category `bq`, that says why.
  }];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::bq::BQDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::tensor::TensorDialect"
  ];
}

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
